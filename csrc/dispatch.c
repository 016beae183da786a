/* Finds the instruction sets that both this build and this CPU have. */
#include "kernels.h"

extern const fsic_kernels fsic_baseline;

#ifdef FSIC_X86_TARGETS
extern const fsic_kernels fsic_avx2, fsic_avx512;
#endif

const fsic_kernels *fsic_supported_target(int index)
{
#ifdef FSIC_X86_TARGETS
    /* These built-ins also check that the OS saves the wide registers. */
    __builtin_cpu_init();
    int has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    int has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
    if (index == 1 && has_avx2)
        return &fsic_avx2;
    if (index == 2 && has_avx2 && has_avx512)
        return &fsic_avx512;
#endif
    return index == 0 ? &fsic_baseline : NULL;
}
