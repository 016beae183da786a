# Hashes of numbers. Each is one to one, so equal hashes mean equal numbers.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy


cdef inline uint64_t hashed(double value) noexcept nogil:
    """Fibonacci hashing, whose leading bits are even. Adding 0 turns −0 into 0."""
    cdef uint64_t bits
    value += 0.0
    memcpy(&bits, &value, sizeof(bits))
    return (bits ^ bits >> 32) * <uint64_t>0x9E3779B97F4A7C15ULL


cdef inline uint64_t mixed(double value) noexcept nogil:
    """All of its bits look random, even for one whole number after another."""
    cdef uint64_t bits = hashed(value)
    bits = (bits ^ bits >> 29) * <uint64_t>0xBF58476D1CE4E5B9ULL
    return bits ^ bits >> 32
