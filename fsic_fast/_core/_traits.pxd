# From the moments of a group of features to what its tails need; see csrc/kernels.h.

from libc.math cimport sqrt

from fsic_fast._core._runtime cimport (
    FSIC_DIRECTIONS,
    FSIC_GAP,
    FSIC_JUMP,
    FSIC_KURTOSIS,
    FSIC_KERNEL_SKEWNESS,
    FSIC_RANK,
    FSIC_RARITY,
    FSIC_ROOM,
    FSIC_SHAPE,
    FSIC_SKEWNESS,
    FSIC_UNEVENNESS,
)


# A column of a `GridSide`'s moments, with its kernel_skewness and its number of values.
cdef struct Moments:
    double trace, squares, shape, third, fourth, largest, kernel_skewness, n_values
    bint is_single


cdef inline double describe(
    const Moments *group, double n, double *traits, Py_ssize_t stride
) noexcept nogil:
    """Write the traits, and return the scale on which the group acts like orthonormal features."""
    cdef double scale = group.squares / group.trace, rank = group.trace / scale
    cdef double fourth = group.fourth / (scale * scale), left = max(1 - rank / n, 1 / n)
    cdef double skewness = 0, kernel_skewness, clusters
    if group.is_single:
        skewness = group.third / (group.trace * sqrt(group.trace))
        kernel_skewness = clusters = skewness * skewness
    else:
        # Even where all rows weigh the same, the features can single out one of rank + 1 equal
        # clusters. As those shrink, pairs that share one get rarer, and can coincide less.
        kernel_skewness = min(group.kernel_skewness, sqrt(max(rank - 1, 0) / left))
        clusters = kernel_skewness * kernel_skewness * left * left * left
    # The excess variance of a row's squared norm sums the rarities of all directions, and no
    # direction is rarer than the largest norm allows.
    cdef double uneven = fourth - rank * (rank + 2)
    cdef double rarity = max(min(uneven, group.largest / scale), clusters, 1e-9)

    traits[FSIC_RANK * stride], traits[FSIC_SHAPE * stride] = rank, group.shape
    traits[FSIC_ROOM * stride] = rank * max(n - 1 - rank, 0)
    traits[FSIC_UNEVENNESS * stride] = (n + 1) * fourth - (n - 1) * rank * (rank + 2)
    traits[FSIC_KERNEL_SKEWNESS * stride], traits[FSIC_RARITY * stride] = kernel_skewness, rarity
    traits[FSIC_DIRECTIONS * stride] = min(max(max(rank * clusters, uneven) / rarity, 1), rank)
    traits[FSIC_SKEWNESS * stride], traits[FSIC_KURTOSIS * stride] = skewness, fourth - 3
    traits[FSIC_JUMP * stride] = sqrt(sqrt(fourth - 3)) if fourth > 3 else 0
    # Exact for two values, and near for a few that are evenly spaced.
    traits[FSIC_GAP * stride] = sqrt(skewness * skewness + 4) / max(group.n_values - 1, 1)
    return scale


cdef inline void inflate(double *traits, Py_ssize_t stride, double inflation) noexcept nogil:
    """If `inflation` rows count as one, a rare value rests on that many times fewer."""
    traits[FSIC_RARITY * stride] *= inflation
    traits[FSIC_KERNEL_SKEWNESS * stride] *= inflation


cdef inline double effective_rows(double n, double inflation) noexcept nogil:
    """The tails need at least four."""
    return max(n / inflation, min(n, 4))
