/* Finds the instruction sets that both this build and this CPU have. */
#include "kernels.h"

extern const fsic_kernels fsic_baseline;

#ifdef FSIC_X86_TARGETS
extern const fsic_kernels fsic_avx2, fsic_avx512;

#ifdef _MSC_VER
#include <immintrin.h>
#include <intrin.h>

/* MSVC has no built-in for this, so we ask the CPU. The bits are those of CPUID and of XCR0. */
static int has_avx2(void)
{
    const int fma = 1 << 12, osxsave = 1 << 27, avx = 1 << 28, avx2 = 1 << 5;
    const int needed = fma | osxsave | avx;
    const unsigned saves_ymm = 0x6;
    int highest[4], basic[4], extended[4];
    __cpuid(highest, 0);
    __cpuid(basic, 1);
    /* Without OSXSAVE, _xgetbv is an illegal instruction. */
    if (highest[0] < 7 || (basic[2] & needed) != needed)
        return 0;
    __cpuidex(extended, 7, 0);
    return (extended[1] & avx2) && (_xgetbv(0) & saves_ymm) == saves_ymm;
}

/* Only for a CPU that has AVX2. */
static int has_avx512(void)
{
    const int foundation = 1 << 16, dq = 1 << 17;
    const unsigned saves_zmm = 0xe0;
    int extended[4];
    __cpuidex(extended, 7, 0);
    return (extended[1] & foundation) && (extended[1] & dq)
           && (_xgetbv(0) & saves_zmm) == saves_zmm;
}
#else
/* These built-ins also check that the OS saves the wide registers. */
static int has_avx2(void)
{
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

static int has_avx512(void)
{
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
}
#endif
#endif

const fsic_kernels *fsic_supported_target(int index)
{
#ifdef FSIC_X86_TARGETS
    if (index == 1 && has_avx2())
        return &fsic_avx2;
    if (index == 2 && has_avx2() && has_avx512())
        return &fsic_avx512;
#endif
    return index == 0 ? &fsic_baseline : NULL;
}
