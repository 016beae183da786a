"""What every compiled step shares: the instruction set in use, OpenMP, and per-thread memory."""

import os

from libc.stdlib cimport calloc, free


cdef extern from "csrc/kernels.h":
    const fsic_kernels *fsic_supported_target(int index)


cdef extern from *:
    """
    #ifdef _OPENMP
    #include <omp.h>
    #define FSIC_OPENMP 1
    #else
    #define FSIC_OPENMP 0
    #define omp_get_max_threads() 1
    #endif
    """
    bint FSIC_OPENMP
    int omp_get_max_threads()


# Multiply-adds that repay waking a thread: about 50 microseconds.
cdef double WORK_PER_THREAD = 2e6

cdef enum:
    # Processors fetch cache lines in pairs, so threads must not share a pair.
    ALIGNED_BYTES = 128
    ALIGNED_DOUBLES = ALIGNED_BYTES // 8

HAS_OPENMP = FSIC_OPENMP
KNOWN_TARGETS = ("baseline", "avx2", "avx512")


def supported_targets():
    """Return the instruction sets that this CPU runs, slowest first."""
    return tuple(
        fsic_supported_target(index).name.decode()
        for index in range(len(KNOWN_TARGETS))
        if fsic_supported_target(index) != NULL
    )


cdef const fsic_kernels *choose_target() except NULL:
    ceiling = os.environ.get("FSIC_FAST_SIMD", "").lower() or "avx512"
    if ceiling not in KNOWN_TARGETS:
        raise ImportError(f"FSIC_FAST_SIMD must be one of {KNOWN_TARGETS}, got {ceiling!r}")
    return fsic_supported_target(min(KNOWN_TARGETS.index(ceiling), len(supported_targets()) - 1))


cdef const fsic_kernels *chosen = choose_target()


cdef const fsic_kernels *kernels() noexcept nogil:
    return chosen


def active_target():
    return chosen.name.decode()


def openmp_threads():
    return omp_get_max_threads()


cdef int useful_threads(int n_threads, Py_ssize_t n_tasks, double work) noexcept nogil:
    """Return how many of the threads `work` multiply-adds can keep busy."""
    return <int>max(1, min(<double>n_threads, <double>n_tasks, work / WORK_PER_THREAD))


cdef class Scratch:
    """Zeroed arrays of doubles, each on cache lines of its own."""

    def __cinit__(self, Py_ssize_t n_parts, Py_ssize_t size):
        self.stride = ALIGNED_DOUBLES * ceil_div(size, ALIGNED_DOUBLES)
        self.allocation = calloc(n_parts * self.stride + ALIGNED_DOUBLES, sizeof(double))
        if self.allocation == NULL:
            raise MemoryError(f"cannot allocate {8 * n_parts * size:,} bytes of work space")
        cdef size_t low_bits = ALIGNED_BYTES - 1
        self.start = <double *>((<size_t>self.allocation + low_bits) & ~low_bits)

    def __dealloc__(self):
        free(self.allocation)

    cdef double *part(self, Py_ssize_t index) noexcept nogil:
        return self.start + index * self.stride
