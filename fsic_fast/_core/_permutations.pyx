"""The permutation null: random orders of the rows, and NFSIC's sums under each.

With a and b the centred features, an order π gives row i the J products p = a[i] * b[π(i)].
Their sum is (n - 1) times the permuted witness, and the sum of p p' gives its sample
covariance. Each order has its own seed, so the number of threads changes nothing.
"""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from fsic_fast._core._runtime cimport (
    FSIC_BLOCK,
    FSIC_MAX_LANES,
    FSIC_PAIRED_ORDERS,
    FSIC_SPARE_LINES,
    Scratch,
    ceil_div,
    kernels,
    useful_threads,
)

# Rough costs in multiply-adds, which decide how many threads to wake: shuffling one row,
# and one product with a value from a random row.
cdef double SHUFFLE_COST = 40, GATHER_COST = 4


cdef inline uint64_t next_random(uint64_t *state) noexcept nogil:
    """SplitMix64 (Steele, Lea and Flood, 2014)."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t z = state[0]
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef inline void insert_row(
    int32_t *order, uint32_t row, uint32_t bits, uint64_t *state
) noexcept nogil:
    """One step of the inside-out Fisher-Yates shuffle: put `row` at a uniform place up to itself.

    The place is the high half of bits × bound. Redrawing while the low half is under
    2³² mod bound removes the bias (Lemire, Fast Random Integer Generation in an Interval, 2019).
    The first comparison nearly always saves the division.
    """
    cdef uint32_t bound = row + 1
    cdef uint64_t scaled = <uint64_t>bits * bound
    while <uint32_t>scaled < bound and <uint32_t>scaled < (<uint32_t>0 - bound) % bound:
        scaled = (next_random(state) >> 32) * bound
    order[row] = order[scaled >> 32]
    order[scaled >> 32] = row


cdef void shuffle(int32_t *order, Py_ssize_t n_rows, uint64_t state) noexcept nogil:
    cdef Py_ssize_t row
    cdef uint64_t bits
    # Each draw of 64 bits serves two rows.
    for row in range(0, n_rows - 1, 2):
        bits = next_random(&state)
        insert_row(order, row, <uint32_t>bits, &state)
        insert_row(order, row + 1, bits >> 32, &state)
    if n_rows % 2:
        insert_row(order, n_rows - 1, <uint32_t>next_random(&state), &state)


def random_orders(const uint64_t[::1] seeds, Py_ssize_t n_rows, int n_threads):
    """Return one uniform permutation of the rows for each seed."""
    cdef Py_ssize_t count = seeds.shape[0], index
    result = np.empty((count, n_rows), dtype=np.int32)
    cdef int32_t[:, ::1] orders = result
    n_threads = useful_threads(n_threads, count, SHUFFLE_COST * count * n_rows)
    for index in prange(count, nogil=True, num_threads=n_threads):
        shuffle(&orders[index, 0], n_rows, seeds[index])
    return result


cdef class PairedFeatures:
    """The features of both sides for all rows, row-major so that a permuted row is one read."""

    cdef Scratch rows  # a in part 0 and b in part 1, each row padded to `width`
    cdef Py_ssize_t J, n_rows, n_filled, width

    def __init__(self, Py_ssize_t n_rows, Py_ssize_t J):
        self.J, self.n_rows = J, n_rows
        self.width = FSIC_MAX_LANES * ceil_div(J, FSIC_MAX_LANES)
        self.rows = Scratch(2, n_rows * self.width)

    def append(self, const double[:, :] a, const double[:, :] b):
        """Add the next rows, as two arrays of shape (J, rows)."""
        cdef Py_ssize_t count = a.shape[1], i, j
        if not a.shape[0] == b.shape[0] == self.J or b.shape[1] != count:
            raise ValueError("the two sides differ in their rows or their locations")
        if self.n_filled + count > self.n_rows:
            raise ValueError(f"expected only {self.n_rows} rows")
        cdef double *left = self.rows.part(0) + self.n_filled * self.width
        cdef double *right = self.rows.part(1) + self.n_filled * self.width
        self.n_filled += count
        with nogil:
            for i in range(count):
                for j in range(self.J):
                    left[i * self.width + j] = a[j, i]
                    right[i * self.width + j] = b[j, i]

    cdef Py_ssize_t count_orders(self, const int32_t[:, ::1] orders) except -1:
        if not orders.shape[1] == self.n_filled == self.n_rows:
            raise ValueError(f"expected orders of {self.n_filled} rows, got {orders.shape[1]}")
        return orders.shape[0]

    def sums(self, const int32_t[:, ::1] orders, int n_threads):
        """Return the sum over rows of p = a * b[:, order], for each order."""
        cdef Py_ssize_t count = self.count_orders(orders), index
        result = np.empty((count, self.width))
        cdef double[:, ::1] out = result
        cdef Py_ssize_t n_tasks = ceil_div(count, FSIC_PAIRED_ORDERS), first
        cdef double work = GATHER_COST * count * self.n_rows * self.width
        n_threads = useful_threads(n_threads, n_tasks, work)
        for index in prange(n_tasks, nogil=True, num_threads=n_threads):
            first = index * FSIC_PAIRED_ORDERS
            kernels().paired_sums(
                self.rows.part(0), self.rows.part(1), &orders[first, 0],
                min(FSIC_PAIRED_ORDERS, count - first), self.n_rows, self.J, self.width,
                &out[first, 0],
            )
        return result[:, :self.J]

    def grams(self, const int32_t[:, ::1] orders, int n_threads):
        """Return the sum over rows of p p', for each order."""
        cdef Py_ssize_t count = self.count_orders(orders), index
        cdef Py_ssize_t padded = self.J + FSIC_SPARE_LINES
        result = np.zeros((count, padded, padded))
        cdef double[:, :, ::1] out = result
        n_threads = useful_threads(n_threads, count, 1.0 * count * self.n_rows * padded * padded)
        cdef Scratch blocks = Scratch(n_threads, padded * FSIC_BLOCK)
        for index in prange(count, nogil=True, num_threads=n_threads):
            self.add_gram(&orders[index, 0], blocks.part(threadid()), &out[index, 0, 0])
        lower = result[:, :self.J, :self.J]
        return lower + np.tril(lower, -1).swapaxes(1, 2)

    cdef void add_gram(self, const int32_t *order, double *block, double *out) noexcept nogil:
        cdef Py_ssize_t first = 0, count, r, j
        cdef const double *a
        cdef const double *b
        while first < self.n_rows:
            count = min(FSIC_BLOCK, self.n_rows - first)
            if count < FSIC_BLOCK:
                memset(block, 0, self.J * FSIC_BLOCK * sizeof(double))
            for r in range(count):
                a = self.rows.part(0) + (first + r) * self.width
                b = self.rows.part(1) + order[first + r] * self.width
                for j in range(self.J):
                    block[j * FSIC_BLOCK + r] = a[j] * b[j]
            kernels().gram(block, self.J, count, out)
            first += FSIC_BLOCK
