/* The two limits of one core. Built for this very CPU, when the benchmark runs. */
#if defined(__AVX512F__)
#define LANES 8
#elif defined(__AVX__)
#define LANES 4
#else
#define LANES 2
#endif
/* Enough independent sums to hide the latency, and few enough to stay in registers. */
#define CHAINS 12
#define STREAMS 4

typedef double vec __attribute__((vector_size(8 * LANES), aligned(8)));

/* Makes `count` scalar multiply-adds. */
double multiply_add(long count, double factor)
{
    vec sums[CHAINS];
    for (int i = 0; i < CHAINS; i++)
        sums[i] = (vec){0} + factor * i;
    for (long done = 0; done < count; done += CHAINS * LANES)
#pragma GCC unroll 12
        for (int i = 0; i < CHAINS; i++)
            sums[i] = sums[i] * factor + factor;
    for (int i = 1; i < CHAINS; i++)
        sums[0] += sums[i];
    double total = 0;
    for (int i = 0; i < LANES; i++)
        total += sums[0][i];
    return total;
}

/* Reads `count` doubles. Several streams at once keep more misses in flight than one does. */
double read_all(const double *values, long count)
{
    const long length = count / STREAMS / LANES * LANES;
    vec sums[STREAMS] = {0};
    for (long i = 0; i < length; i += LANES)
#pragma GCC unroll 4
        for (int s = 0; s < STREAMS; s++)
            sums[s] += *(const vec *)(values + s * length + i);
    double total = 0;
    for (int s = 0; s < STREAMS; s++)
        for (int i = 0; i < LANES; i++)
            total += sums[s][i];
    return total;
}
