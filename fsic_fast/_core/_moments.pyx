"""The summing step of NFSIC: moments of the kernel values, and their exact merge.

k and l are the J kernel values of a row of x and of y.
With a = k - shift_k and b = l - shift_l, let z = (a*b, a, b, 1), of length
3J + 1. A state is one flat array:

    shift (2J) | sum of (a, b)^3 (2J) | sum of (a, b)^4 (2J) | sum of z z'

A change of shift is a linear map of z, so two states merge without error in
exact arithmetic. Merged states are shifted to their means. This extends the
pairwise update of a variance by Chan, Golub and LeVeque to products and higher powers.

Two thirds of z z' serve only to change the shift. `FeatureBlocks` can skip that work by
finding the means in a pass of their own, but the state that results cannot be merged.
"""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange, threadid
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from fsic_fast._core._features cimport BoundRows
from fsic_fast._core._runtime cimport (
    FSIC_BLOCK,
    FSIC_MAX_LANES,
    FSIC_SPARE_LINES,
    FSIC_STRIP,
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


# What a pass sums. Each value is the number of J × J triangles in that.
cdef enum Task:
    FEATURES = 0
    CENTRED = 3
    STATE = 9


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


cdef void add(double *total, const double *part, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        total[i] += part[i]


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
    memcpy(total.shift, part.shift, 2 * J * sizeof(double))
    # Everything after the shift is a sum, and lies in one run that starts at the cubes.
    add(total.cubes, part.cubes, state_size(J) - 2 * J)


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


cdef double line_sum(const double *line, Py_ssize_t count) noexcept nogil:
    # Separate sums let the compiler use vectors without reordering an addition.
    cdef double[FSIC_STRIP] lanes
    cdef Py_ssize_t whole = count - count % FSIC_STRIP, r
    cdef double total = 0
    memset(lanes, 0, sizeof(lanes))
    for r in range(whole // FSIC_STRIP):
        add(lanes, line + r * FSIC_STRIP, FSIC_STRIP)
    add(lanes, line + whole, count - whole)
    for r in range(FSIC_STRIP):
        total += lanes[r]
    return total


cdef Py_ssize_t triangle_size(Py_ssize_t n_lines) noexcept nogil:
    """Return the doubles that the kernel `gram` sums into."""
    return (n_lines + FSIC_SPARE_LINES) * (n_lines + FSIC_SPARE_LINES)


cdef void set_square(
    State state, Py_ssize_t first, Py_ssize_t n_lines, const double *triangle
) noexcept nogil:
    """Copy a triangle, and its mirror image, to the diagonal of z z'. Also mirror their sums."""
    cdef double *square = state.gram + first * (state.side + 1)
    cdef Py_ssize_t i, j
    for i in range(n_lines):
        state.gram[(first + i) * state.side + 3 * state.J] = state.sums[first + i]
        for j in range(i + 1):
            square[i * state.side + j] = triangle[i * (n_lines + FSIC_SPARE_LINES) + j]
            square[j * state.side + i] = square[i * state.side + j]


@cython.final
cdef class FeatureBlocks:
    """The features of all rows but the sorted `skipped_rows`, a block at a time."""

    cdef BoundRows x, y
    cdef const int64_t[::1] skipped_rows
    cdef Py_ssize_t J, n_rows
    cdef double work_per_row
    # If the features are held: each block's lines of k and l, and the array that owns them.
    cdef double *held
    cdef object memory

    def __init__(self, BoundRows x not None, BoundRows y not None, skipped_rows):
        self.x, self.y, self.skipped_rows = x, y, skipped_rows
        self.J, self.n_rows = x.map.n_locations, x.rows.n_rows
        self.work_per_row = x.work_per_row + y.work_per_row
        if y.map.n_locations != self.J or y.rows.n_rows != self.n_rows:
            raise ValueError("the two sides differ in their rows or their locations")

    cdef Py_ssize_t fill(self, Py_ssize_t first, double *lines) noexcept nogil:
        """Put the k and l of the block that starts at `first` in `lines`; return its rows."""
        cdef Py_ssize_t J = self.J, count = min(FSIC_BLOCK, self.n_rows - first)
        cdef Skipped skipped = Skipped(&self.skipped_rows[0], self.skipped_rows.shape[0])
        if self.x is None:  # They are held, and in their place already.
            return count - (count_below(skipped, first + count) - count_below(skipped, first))
        kernels().features(&self.x.map, &self.x.rows, first, count, lines, FSIC_BLOCK)
        kernels().features(
            &self.y.map, &self.y.rows, first, count, lines + J * FSIC_BLOCK, FSIC_BLOCK
        )
        return drop_skipped(lines, 2 * J, first, count, skipped)

    cdef void sum_features(
        self, Py_ssize_t start, Py_ssize_t stop, double *sums, double *block
    ) noexcept nogil:
        cdef Py_ssize_t first = start, count, j
        while first < stop:
            if self.held:
                block = self.held + 2 * self.J * first
            count = self.fill(first, block)
            for j in range(2 * self.J):
                sums[j] += line_sum(block + j * FSIC_BLOCK, count)
            first += FSIC_BLOCK

    cdef void sum_centred(
        self, Py_ssize_t start, Py_ssize_t stop, const double *means, double *out, double *block
    ) noexcept nogil:
        cdef Py_ssize_t J = self.J, first = start, count, group
        cdef double *sums = out + 4 * J
        cdef double *triangles = sums + 3 * J + 1
        cdef double *features
        while first < stop:
            features = self.held + 2 * J * first if self.held else block + J * FSIC_BLOCK
            count = self.fill(first, features)
            kernels().centre_block(features, block, J, count, means, sums, out, out + 2 * J)
            for group in range(3):
                kernels().gram(
                    block + group * J * FSIC_BLOCK, J, count, triangles + group * triangle_size(J)
                )
            sums[3 * J] += count
            first += FSIC_BLOCK

    cdef void sum_state(
        self, Py_ssize_t start, Py_ssize_t stop, State state, double *block
    ) noexcept nogil:
        cdef Py_ssize_t J = self.J, first = start, count
        cdef double *k = block + J * FSIC_BLOCK
        cdef double *triangle = block + (3 * J + FSIC_SPARE_LINES) * FSIC_BLOCK
        memset(triangle, 0, triangle_size(3 * J) * sizeof(double))
        while first < stop:
            count = self.fill(first, k)
            first += FSIC_BLOCK
            if count == 0:
                continue
            if state.sums[3 * J] == 0:
                rough_means(k, 2 * J, count, state.shift)
            kernels().centre_block(
                k, block, J, count, state.shift, state.sums, state.cubes, state.fourths
            )
            kernels().gram(block, 3 * J, count, triangle)
            state.sums[3 * J] += count
        set_square(state, 0, 3 * J, triangle)

    cdef run(self, Task task, Py_ssize_t size, int n_threads, const double *means):
        """Take `size` sums over each segment, and combine them in order."""
        cdef Py_ssize_t J = self.J, n_rows = self.n_rows
        # A row updates `task` triangles of about J² / 2 entries.
        cdef double gram_work = <int>task * J * J / 2.0, work = gram_work + self.work_per_row
        cdef double segment_work = max(WORK_PER_SEGMENT, MIN_SEGMENT_GRAM_UPDATES * gram_work)
        cdef Py_ssize_t segment = FSIC_BLOCK * min(
            MAX_SEGMENT_BLOCKS, 1 + <Py_ssize_t>(segment_work / (work * FSIC_BLOCK))
        )
        cdef Py_ssize_t n_segments = ceil_div(n_rows, segment)
        n_threads = useful_threads(n_threads, n_segments, work * n_rows)
        cdef Py_ssize_t wave = n_threads * max(
            1, min(MAX_WAVE_SEGMENTS_PER_THREAD, MAX_WAVE_DOUBLES_PER_THREAD // size)
        )

        # A thread has the lines of z, and for a state its triangle after them.
        cdef Scratch blocks = Scratch(
            n_threads,
            (3 * J + FSIC_SPARE_LINES) * FSIC_BLOCK + (task == STATE) * triangle_size(3 * J),
        )
        cdef Scratch parts = Scratch(min(wave, n_segments), size), merge_work = Scratch(1, 4 * J)
        result = np.zeros(size)
        cdef double[::1] total = result
        cdef Py_ssize_t first, index, count, start, stop
        cdef double *part

        for first in range(0, n_segments, wave):
            count = min(wave, n_segments - first)
            with nogil:
                for index in prange(count, num_threads=n_threads, schedule="dynamic"):
                    start, part = (first + index) * segment, parts.part(index)
                    stop = min(start + segment, n_rows)
                    memset(part, 0, size * sizeof(double))
                    if task == FEATURES:
                        self.sum_features(start, stop, part, blocks.part(threadid()))
                    elif task == CENTRED:
                        self.sum_centred(start, stop, means, part, blocks.part(threadid()))
                    else:
                        self.sum_state(start, stop, state_at(part, J), blocks.part(threadid()))
                for index in range(count):
                    part = parts.part(index)
                    if task == STATE:
                        absorb(state_at(&total[0], J), state_at(part, J), merge_work.start)
                    else:
                        add(&total[0], part, size)
            PyErr_CheckSignals()
        return result

    def feature_sums(self, int n_threads, bint hold):
        """Return the 2J sums of k and l. With `hold`, keep the features and let the rows go."""
        cdef double[::1] memory
        if self.held:
            raise ValueError("the features were summed and held already")
        if hold:
            # Unlike `Scratch`, NumPy asks for huge pages, which are far cheaper to touch first.
            memory = self.memory = np.empty(
                2 * self.J * FSIC_BLOCK * ceil_div(self.n_rows, FSIC_BLOCK) + FSIC_MAX_LANES
            )
            self.held = &memory[-(<size_t>&memory[0]) // 8 % FSIC_MAX_LANES]
        sums = self.run(FEATURES, 2 * self.J, n_threads, NULL)
        if hold:
            self.x = self.y = None
            self.work_per_row = 0
        return sums

    def centred_sums(self, const double[::1] means, int n_threads):
        """Return sums about `means`, which add with +; `centred_state` has the layout."""
        if means.shape[0] != 2 * self.J:
            raise ValueError(f"expected {2 * self.J} means, got {means.shape[0]}")
        return self.run(CENTRED, centred_size(self.J), n_threads, &means[0])


cdef Py_ssize_t centred_size(Py_ssize_t J) noexcept nogil:
    return 7 * J + 1 + 3 * triangle_size(J)


def centred_state(const double[::1] means, const double[::1] sums):
    """Return a state in which z z' has only its sums of z, and of ab, a and b each with itself.

    `sums` is: cubes (2J) | fourths (2J) | sum of z (3J + 1) | the three triangles.
    """
    cdef Py_ssize_t J = means.shape[0] // 2, group
    if sums.shape[0] != centred_size(J):
        raise ValueError(f"not the centred sums of {J} locations")
    result = np.zeros(state_size(J))
    cdef double[::1] flat = result
    cdef State state = state_at(&flat[0], J)
    memcpy(state.shift, &means[0], 2 * J * sizeof(double))
    memcpy(state.cubes, &sums[0], 4 * J * sizeof(double))
    memcpy(state.sums, &sums[4 * J], (3 * J + 1) * sizeof(double))
    for group in range(3):
        set_square(state, group * J, J, &sums[7 * J + 1 + group * triangle_size(J)])
    return result


def accumulate(BoundRows x, BoundRows y, skipped_rows, int n_threads):
    """Return the state of all rows but the sorted `skipped_rows`."""
    cdef FeatureBlocks blocks = FeatureBlocks(x, y, skipped_rows)
    return blocks.run(STATE, state_size(blocks.J), n_threads, NULL)


def merge(first, second, Py_ssize_t J):
    """Return the state of the rows of both states."""
    result = np.array(first)
    cdef double[::1] total = result, part = np.array(second)
    if total.shape[0] != state_size(J) or part.shape[0] != state_size(J):
        raise ValueError(f"not a state of {J} locations")
    cdef Scratch work = Scratch(1, 4 * J)
    absorb(state_at(&total[0], J), state_at(&part[0], J), work.part(0))
    return result
