"""The summing step of NFSIC: moments of the kernel values, and their exact merge.

k and l are the J kernel values of a row of x and of y.
With a = k - shift_k and b = l - shift_l, let z = (a*b, a, b, 1), of length
3J + 1. A state is one flat array:

    shift (2J) | sum of (a, b)^3 (2J) | sum of (a, b)^4 (2J) | sum of z z'

A change of shift is a linear map of z, so two states merge without error in
exact arithmetic. Merged states are shifted to their means. This extends the
pairwise update of a variance by Chan, Golub and LeVeque to products and higher powers.

Two thirds of z z' serve only to change the shift. A caller that knows the means
may pass them and skip that work, but such a state cannot be merged.
"""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange, threadid
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from fsic_fast._core._features cimport BoundRows
from fsic_fast._core._runtime cimport (
    FSIC_BLOCK,
    FSIC_SPARE_LINES,
    Scratch,
    ceil_div,
    kernels,
    useful_threads,
)

# Multiply-adds in a segment: about a quarter of a millisecond.
cdef double WORK_PER_SEGMENT = 1.5e7
# A segment is shifted by its first block's mean. On sorted rows that mean is far
# from the segment's, and the digits lost grow with the segment's length.
cdef Py_ssize_t MAX_SEGMENT_BLOCKS = 32
# A merge costs some hundred rows' worth of Gram updates, so a segment should do many more.
cdef double MIN_SEGMENT_GRAM_UPDATES = 4096
# A wave ends soon enough to answer Ctrl-C, and its states stay in the cache until merged.
cdef Py_ssize_t MAX_WAVE_SEGMENTS_PER_THREAD = 32
cdef Py_ssize_t MAX_WAVE_DOUBLES_PER_THREAD = 2**16


cdef struct State:
    Py_ssize_t J
    Py_ssize_t side  # of gram: 3J + 1
    double *shift
    double *cubes
    double *fourths
    double *gram  # the sum of z z'
    double *sums  # the last row of gram; its last entry is the number of rows


# The sorted indices of the rows to leave out.
cdef struct Skipped:
    const int64_t *rows
    Py_ssize_t count


cpdef Py_ssize_t state_size(Py_ssize_t J) noexcept nogil:
    return 6 * J + (3 * J + 1) * (3 * J + 1)


cdef State state_at(double *flat, Py_ssize_t J) noexcept nogil:
    cdef State state
    state.J, state.side = J, 3 * J + 1
    state.shift, state.cubes, state.fourths = flat, flat + 2 * J, flat + 4 * J
    state.gram = flat + 6 * J
    state.sums = state.gram + 3 * J * state.side
    return state


cdef void change_basis(
    double *z, Py_ssize_t J, Py_ssize_t step, Py_ssize_t width, const double *delta
) noexcept nogil:
    """Map z to its value under shift + delta. Its entries are `width` doubles, `step` apart.

    The map is a → a - da, b → b - db, and ab → (a - da)(b - db) = ab - db (a - da) - da b.
    """
    cdef Py_ssize_t j, i
    cdef double da, db
    cdef double *ab
    cdef double *one = z + 3 * J * step
    for j in range(J):
        ab, da, db = z + j * step, delta[j], delta[J + j]
        for i in range(width):
            ab[J * step + i] -= da * one[i]
            ab[i] -= db * ab[J * step + i] + da * ab[2 * J * step + i]
            ab[2 * J * step + i] -= db * one[i]


cdef void move_shift(State state, const double *shift, double *delta) noexcept nogil:
    """Re-express a state about a new shift; `delta` is work space for 2J doubles.

    Σ(a - d)⁴ and Σ(a - d)³ follow from the binomial theorem, in Horner's form, with s1 = Σa
    and s2 = Σa². With M the map of `change_basis`, the Gram matrix G becomes M G M'.
    """
    cdef Py_ssize_t J = state.J, j
    cdef double d, s1, s2, n = state.sums[3 * J]
    for j in range(2 * J):
        d = delta[j] = shift[j] - state.shift[j]
        s1, s2 = state.sums[J + j], state.gram[(J + j) * (state.side + 1)]
        state.fourths[j] -= d * (4 * state.cubes[j] - d * (6 * s2 - d * (4 * s1 - d * n)))
        state.cubes[j] -= d * (3 * s2 - d * (3 * s1 - d * n))
        state.shift[j] = shift[j]
    change_basis(state.gram, J, state.side, state.side, delta)
    for j in range(state.side):
        change_basis(state.gram + j * state.side, J, 1, 1, delta)


cdef void add_sums(State total, State part) noexcept nogil:
    """Add a state that has the same shift."""
    cdef Py_ssize_t i
    memcpy(total.shift, part.shift, 2 * total.J * sizeof(double))
    # Everything after the shift is a sum, and lies in one run that starts at the cubes.
    for i in range(state_size(total.J) - 2 * total.J):
        total.cubes[i] += part.cubes[i]


cdef void absorb(State total, State part, double *work) noexcept nogil:
    """Add `part`, which is overwritten, to `total`. `work` holds 4J doubles."""
    cdef Py_ssize_t J = total.J, i
    cdef double n_total = total.sums[3 * J], n_part = part.sums[3 * J]
    if n_part == 0:
        return
    if n_total == 0:
        memcpy(total.shift, part.shift, 2 * J * sizeof(double))
    # The new shift is the pooled mean, found as a small step from the total's shift.
    for i in range(2 * J):
        work[i] = total.shift[i] + (
            total.sums[J + i] + part.sums[J + i] + n_part * (part.shift[i] - total.shift[i])
        ) / (n_total + n_part)
    if n_total:
        move_shift(total, work, work + 2 * J)
    move_shift(part, work, work + 2 * J)
    add_sums(total, part)


cdef Py_ssize_t count_below(Skipped skipped, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t low = 0, high = skipped.count, middle
    while low < high:
        middle = (low + high) // 2
        if skipped.rows[middle] < row:
            low = middle + 1
        else:
            high = middle
    return low


cdef Py_ssize_t drop_skipped(
    double *lines, Py_ssize_t n_lines, Py_ssize_t first, Py_ssize_t count, Skipped skipped
) noexcept nogil:
    """Fill each skipped row's place with the block's last row; return the rows left."""
    cdef Py_ssize_t index, j, low = count_below(skipped, first)
    for index in range(count_below(skipped, first + count) - 1, low - 1, -1):
        count -= 1
        for j in range(n_lines):
            lines[j * FSIC_BLOCK + skipped.rows[index] - first] = lines[j * FSIC_BLOCK + count]
    return count


cdef void rough_means(
    const double *lines, Py_ssize_t n_lines, Py_ssize_t count, double *means
) noexcept nogil:
    """Average every fourth row, since a shift need only be near the mean.

    Summing differences from the first row gives a constant feature exactly its value.
    """
    cdef Py_ssize_t j, r
    cdef double total
    for j in range(n_lines):
        total = 0
        for r in range(0, count, 4):
            total += lines[j * FSIC_BLOCK + r] - lines[j * FSIC_BLOCK]
        means[j] = lines[j * FSIC_BLOCK] + total / ceil_div(count, 4)


cdef void sum_segment(
    BoundRows x, BoundRows y, Py_ssize_t start, Py_ssize_t stop, Skipped skipped,
    const double *means, State state, double *block,
) noexcept nogil:
    """Set `state` to the sums of the rows from `start` to `stop`.

    With known `means`, only the three diagonal blocks of z z' are summed: ab, a and b,
    each with itself. `block` holds the lines of z, and after them the lower triangles.
    """
    cdef Py_ssize_t J = state.J, first = start, count, group, i, j
    cdef Py_ssize_t n_groups = 3 if means else 1, n_lines = J if means else 3 * J
    cdef Py_ssize_t padded = n_lines + FSIC_SPARE_LINES
    cdef double *k = block + J * FSIC_BLOCK
    cdef double *triangles = block + (3 * J + FSIC_SPARE_LINES) * FSIC_BLOCK
    cdef double *square
    memset(state.shift, 0, state_size(J) * sizeof(double))
    memset(triangles, 0, n_groups * padded * padded * sizeof(double))
    if means:
        memcpy(state.shift, means, 2 * J * sizeof(double))

    while first < stop:
        count = min(FSIC_BLOCK, stop - first)
        kernels().features(&x.map, &x.rows, first, count, k, FSIC_BLOCK)
        kernels().features(&y.map, &y.rows, first, count, k + J * FSIC_BLOCK, FSIC_BLOCK)
        count = drop_skipped(k, 2 * J, first, count, skipped)
        first += FSIC_BLOCK
        if count == 0:
            continue
        if state.sums[3 * J] == 0 and not means:
            rough_means(k, 2 * J, count, state.shift)
        kernels().centre_block(block, J, count, state.shift, state.sums, state.cubes, state.fourths)
        for group in range(n_groups):
            kernels().gram(
                block + group * J * FSIC_BLOCK, n_lines, count, triangles + group * padded * padded
            )
        state.sums[3 * J] += count

    for i in range(3 * J):
        state.gram[i * state.side + 3 * J] = state.sums[i]
    for group in range(n_groups):
        square = state.gram + group * J * (state.side + 1)
        for i in range(n_lines):
            for j in range(i + 1):
                square[i * state.side + j] = triangles[(group * padded + i) * padded + j]
                square[j * state.side + i] = square[i * state.side + j]


def accumulate(
    BoundRows x not None, BoundRows y not None, const int64_t[::1] skipped_rows, int n_threads,
    const double[::1] means=None,
):
    """Return the state of all rows but the sorted `skipped_rows`."""
    cdef Py_ssize_t J = x.map.n_locations, n_rows = x.rows.n_rows
    if y.map.n_locations != J or y.rows.n_rows != n_rows:
        raise ValueError("the two sides differ in their rows or their locations")
    cdef const double *shift = NULL
    if means is not None:
        if means.shape[0] != 2 * J:
            raise ValueError(f"expected {2 * J} means, got {means.shape[0]}")
        shift = &means[0]
    cdef Skipped skipped = Skipped(&skipped_rows[0], skipped_rows.shape[0])

    # One row updates the triangle of z z', which has about (3J)² / 2 entries.
    cdef double gram_work = 4.5 * J * J, work = gram_work + x.work_per_row + y.work_per_row
    cdef double segment_work = max(WORK_PER_SEGMENT, MIN_SEGMENT_GRAM_UPDATES * gram_work)
    cdef Py_ssize_t segment = FSIC_BLOCK * min(
        MAX_SEGMENT_BLOCKS, 1 + <Py_ssize_t>(segment_work / (work * FSIC_BLOCK))
    )
    cdef Py_ssize_t n_segments = ceil_div(n_rows, segment), size = state_size(J)
    n_threads = useful_threads(n_threads, n_segments, work * n_rows)
    cdef Py_ssize_t wave = min(
        n_segments,
        n_threads * max(1, min(MAX_WAVE_SEGMENTS_PER_THREAD, MAX_WAVE_DOUBLES_PER_THREAD // size))
    )

    cdef Py_ssize_t padded = 3 * J + FSIC_SPARE_LINES, first, index, count, start
    cdef Scratch blocks = Scratch(n_threads, padded * (FSIC_BLOCK + padded + FSIC_SPARE_LINES))
    cdef Scratch parts = Scratch(wave, size), merge_work = Scratch(1, 4 * J)
    result = np.zeros(size)
    cdef double[::1] flat = result
    cdef State total = state_at(&flat[0], J)

    for first in range(0, n_segments, max(wave, 1)):
        count = min(wave, n_segments - first)
        with nogil:
            for index in prange(count, num_threads=n_threads, schedule="dynamic"):
                start = (first + index) * segment
                sum_segment(
                    x, y, start, min(start + segment, n_rows), skipped, shift,
                    state_at(parts.part(index), J), blocks.part(threadid()),
                )
            for index in range(count):
                if shift:
                    add_sums(total, state_at(parts.part(index), J))
                else:
                    absorb(total, state_at(parts.part(index), J), merge_work.part(0))
        PyErr_CheckSignals()
    return result


def merge(first, second, Py_ssize_t J):
    """Return the state of the rows of both states."""
    result = np.array(first)
    cdef double[::1] total = result, part = np.array(second)
    if total.shape[0] != state_size(J) or part.shape[0] != state_size(J):
        raise ValueError(f"not a state of {J} locations")
    cdef Scratch work = Scratch(1, 4 * J)
    absorb(state_at(&total[0], J), state_at(&part[0], J), work.part(0))
    return result
