"""Rows that share a value: a sample of them in one pass, and what else they have in common."""

import numpy as np

from libc.math cimport floor, isnan
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from fsic_fast._core._hashing cimport hashed, mixed

cdef double GOLDEN_RATIO = 1.618033988749895

cdef struct Slot:
    uint64_t key
    # 0 in an empty slot.
    int64_t count


cdef inline Py_ssize_t next_sampled(
    const double[:] values, Py_ssize_t row, uint64_t limit
) noexcept nogil:
    """Most values are passed over, so this loop is kept tight."""
    while row < values.shape[0] and hashed(values[row]) > limit:
        row += 1
    return row


cdef class Counter:
    """Counts the values whose hashes begin with `level` zeros: Gibbons' (2001) distinct sample.

    The level is the lowest at which the values fit the `capacity`.
    """

    cdef Slot *slots
    cdef size_t size
    cdef int shift
    cdef uint64_t limit
    cdef Py_ssize_t capacity
    cdef readonly int level
    cdef readonly Py_ssize_t n_values, n_rows

    def __cinit__(self, Py_ssize_t capacity, int level=0):
        self.capacity, self.size, self.shift = capacity, 2, 63
        if capacity < 1 or not 0 <= level < 64:
            raise ValueError("expected room for a value, and a level under 64")
        self.level, self.limit = level, ~<uint64_t>0 >> level
        while self.size < 2 * <size_t>capacity + 2:
            self.size, self.shift = 2 * self.size, self.shift - 1
        # The second half is room for `thin`.
        self.slots = <Slot *>calloc(2 * self.size, sizeof(Slot))
        if self.slots == NULL:
            raise MemoryError("cannot allocate a table of counts")

    def __dealloc__(self):
        free(self.slots)

    cdef inline Slot *slot_of(self, uint64_t key) noexcept nogil:
        cdef size_t place = key << self.level >> self.shift
        while self.slots[place].count and self.slots[place].key != key:
            place = place + 1 & self.size - 1
        return self.slots + place

    cdef inline void enter(self, uint64_t key, int64_t count) noexcept nogil:
        cdef Slot *slot = self.slot_of(key)
        self.n_values, self.n_rows = self.n_values + (not slot.count), self.n_rows + count
        slot.key, slot.count = key, slot.count + count

    cdef void thin(self) noexcept nogil:
        cdef Slot *old = self.slots + self.size
        cdef size_t i
        while self.n_values > self.capacity:
            memcpy(old, self.slots, self.size * sizeof(Slot))
            memset(self.slots, 0, self.size * sizeof(Slot))
            self.level, self.limit = self.level + 1, self.limit >> 1
            self.n_values = self.n_rows = 0
            for i in range(self.size):
                if old[i].count and old[i].key <= self.limit:
                    self.enter(old[i].key, old[i].count)

    def add(self, const double[:] values, const int64_t[:] counts=None):
        """Count each value once, or as often as its entry of `counts`. A NaN is not counted."""
        cdef Py_ssize_t i
        cdef bint has_counts = counts is not None
        if has_counts and counts.shape[0] != values.shape[0]:
            raise ValueError("expected a count for each value")
        with nogil:
            i = next_sampled(values, 0, self.limit)
            while i < values.shape[0]:
                if not isnan(values[i]):
                    self.enter(hashed(values[i]), counts[i] if has_counts else 1)
                    if self.n_values > self.capacity:
                        self.thin()
                i = next_sampled(values, i + 1, self.limit)
        return self

    def counts_of(self, const double[:] values):
        """Return each value's count; 0 if it is not in the sample."""
        result = np.empty(values.shape[0], np.int64)
        cdef int64_t[::1] out = result
        cdef Py_ssize_t i
        with nogil:
            for i in range(values.shape[0]):
                out[i] = self.slot_of(hashed(values[i])).count
        return result

    def some_rows(self, const double[:] values, int64_t first_row, double per_value):
        """Return about `per_value` rows of each counted value: those of the least golden keys."""
        room = min(values.shape[0], <Py_ssize_t>(4 * per_value * self.n_values))
        result = np.empty(room, np.int64)
        cdef int64_t[::1] out = result
        cdef Py_ssize_t size = 0, i
        cdef int64_t count
        cdef double turn
        with nogil:
            i = next_sampled(values, 0, self.limit)
            while i < values.shape[0] and size < out.shape[0]:
                turn, count = (first_row + i) * GOLDEN_RATIO, self.slot_of(hashed(values[i])).count
                if count and (turn - <int64_t>turn) * count < per_value:
                    out[size], size = i, size + 1
                i = next_sampled(values, i + 1, self.limit)
        return result[:size]


def fractions_by_hash(const double[:, :] values):
    """Return a multiple of 2⁻²⁴ in [0, 1) for each value, from which it cannot be recovered."""
    result = np.empty((values.shape[0], values.shape[1]))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(values.shape[0]):
            for j in range(values.shape[1]):
                out[i, j] = (mixed(values[i, j]) >> 40) / 16777216.0
    return result


def are_whole(const double[:] values):
    """Tell whether all values that are present are whole numbers. It stops at the first other."""
    cdef Py_ssize_t i
    for i in range(values.shape[0]):
        if floor(values[i]) < values[i]:
            return False
    return True


def compare_sets(
    const double[:, ::1] values, const double[:, ::1] scores, const uint8_t[::1] is_label,
    const int64_t[::1] starts, const double[::1] weights,
):
    """Compare the pairs of rows within each set with those between it and the next set.

    The rows of set s are ``starts[s]:starts[s + 1]``. Two rows are as far apart as half the squared
    difference of their `scores`; labels are 0 or 1 apart. With d a set's gain over
    its neighbour, these are returned for each column, first for how often two rows differ
    and then for their distances: the sets' mean within, and between, by their `weights`;
    the mean of rows that are paired at random; Σd; and Σd².
    """
    cdef Py_ssize_t n_sets = weights.shape[0], n = values.shape[1], column
    if not (
        starts.shape[0] == n_sets + 1 and n_sets > 1 and starts[0] == 0 and starts[n_sets] == n
        and (np.diff(starts) > 0).all() and scores.shape[1] == n
        and values.shape[0] == scores.shape[0] == is_label.shape[0]
    ):
        raise ValueError("the sets do not divide the rows")
    result = np.zeros((2, 5, values.shape[0]))
    cdef double[:, :, ::1] out = result
    cdef Sets sets = Sets(&starts[0], &weights[0], n_sets, n)
    with nogil:
        for column in range(values.shape[0]):
            compare_column(
                sets, &values[column, 0], &scores[column, 0], is_label[column], out, column
            )
    return result


def gains_of_ties(
    const double[:, ::1] keys, const double[:, ::1] values, const double[:, ::1] scores,
    const uint8_t[::1] is_label, Py_ssize_t most_rows,
):
    """Do `compare_sets` for columns that each have a sorted key of their own, on the first rows of
    each set. Also return how many sets have ties."""
    cdef Py_ssize_t width = keys.shape[0], n = keys.shape[1], column, row, size
    if not (
        width == values.shape[0] == scores.shape[0] == is_label.shape[0]
        and 0 < n == values.shape[1] == scores.shape[1]
    ):
        raise ValueError("expected a key for each column, with the same rows")
    result = np.zeros((2, 5, width)), np.zeros(width, np.int64)
    cdef double[:, :, ::1] out = result[0]
    cdef int64_t[::1] n_tied = result[1], starts = np.zeros(n + 1, np.int64)
    cdef double[::1] weights = np.empty(n)
    cdef Sets sets = Sets(&starts[0], &weights[0], 0, most_rows)
    with nogil:
        for column in range(width):
            sets.count = 0
            for row in range(1, n + 1):
                if row == n or keys[column, row] != keys[column, row - 1]:
                    size = row - starts[sets.count]
                    weights[sets.count], starts[sets.count + 1] = size * (size - 1), row
                    sets.count, n_tied[column] = sets.count + 1, n_tied[column] + (size > 1)
            if sets.count > 1:
                compare_column(
                    sets, &values[column, 0], &scores[column, 0], is_label[column], out, column
                )
    return result


cdef struct Sets:
    const int64_t *starts
    const double *weights
    # Of each set, at most `most_rows` are compared.
    Py_ssize_t count, most_rows


cdef void compare_column(
    Sets sets, const double *values, const double *scores, bint is_label, double[:, :, ::1] out,
    Py_ssize_t column,
) noexcept nogil:
    cdef double within[2]
    cdef double between[2]
    cdef double total = 1e-300, gain
    cdef Py_ssize_t s, k
    for s in range(sets.count):
        if not (
            sets.weights[s] and mean_gaps(values, scores, sets, s, s, within)
            and mean_gaps(values, scores, sets, s, s + 1 if s + 1 < sets.count else s - 1, between)
        ):
            continue
        total += sets.weights[s]
        for k in range(2):
            if is_label:
                within[k], between[k] = within[0], between[0]
            gain = between[k] - within[k]
            out[k, 0, column] += sets.weights[s] * within[k]
            out[k, 1, column] += sets.weights[s] * between[k]
            out[k, 3, column] += gain
            out[k, 4, column] += gain * gain
    gaps_at_random(values, scores, sets.starts[sets.count], between)
    for k in range(2):
        out[k, 2, column] = between[0 if is_label else k]
        out[k, 0, column] /= total
        out[k, 1, column] /= total


cdef struct Gaps:
    Py_ssize_t count, differing
    double squares


cdef inline void add_gap(
    Gaps *gaps, const double *values, const double *scores, Py_ssize_t i, Py_ssize_t j
) noexcept nogil:
    cdef double step = scores[i] - scores[j]
    if not isnan(step):
        gaps.count, gaps.differing = gaps.count + 1, gaps.differing + (values[i] != values[j])
        gaps.squares += step * step


cdef inline bint write_means(Gaps gaps, double *out) noexcept nogil:
    """Write how often two rows differ, and their mean distance. Tell whether there were two."""
    cdef double share = 1.0 / max(gaps.count, 1)
    out[0] = gaps.differing * share if gaps.differing < gaps.count else 1
    out[1] = gaps.squares * share / 2
    return gaps.count > 0


cdef void gaps_at_random(
    const double *values, const double *scores, Py_ssize_t n, double *out
) noexcept nogil:
    cdef Gaps gaps = Gaps(0, 0, 0)
    cdef Py_ssize_t step = <Py_ssize_t>(n / GOLDEN_RATIO) | 1, i, j = n // 3
    for i in range(n):
        j += step - (n if j + step >= n else 0)
        if i != j:
            add_gap(&gaps, values, scores, i, j)
    write_means(gaps, out)


cdef inline bint mean_gaps(
    const double *values, const double *scores, Sets sets, Py_ssize_t left, Py_ssize_t right,
    double *out,
) noexcept nogil:
    cdef Gaps gaps = Gaps(0, 0, 0)
    cdef Py_ssize_t first = sets.starts[left], other = sets.starts[right], i, j
    cdef Py_ssize_t stop = min(sets.starts[right + 1], other + sets.most_rows)
    for i in range(first, min(sets.starts[left + 1], first + sets.most_rows)):
        for j in range(i + 1 if left == right else other, stop):
            add_gap(&gaps, values, scores, i, j)
    return write_means(gaps, out)
