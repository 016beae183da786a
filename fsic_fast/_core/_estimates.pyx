"""The statistic step of NFSIC: from the sums of ``_moments.pyx`` to n·ûᵀΣ⁻¹û.

In NumPy these forty small operations would cost more than a pass over a thousand rows.
"""

import numpy as np

from libc.math cimport sqrt
from libc.string cimport memset

from fsic_fast._core._runtime cimport Scratch


def estimates(const double[::1] state, Py_ssize_t J, double constant_spread, double least_variance):
    """Return û, ΓΓᵀ/n, the null covariance, z-scores, kurt k · kurt l, and the largest of those.

    The last three are 0 at a location with a constant feature. Also returns how many have none.
    A feature is constant unless its variance exceeds (constant_spread · mean)² + least_variance.

    The state is centred, so with a = k - mean and b = l - mean:

    - û = Σab / (n - 1) is the unbiased covariance at each location.
    - Γ has a column ab - û for each row, so ΓΓᵀ = Σ(ab)(ab)ᵀ - (n - 2) ûûᵀ.
    - Over all permutations, Σab has the covariance Σaaᵀ ∘ Σbbᵀ / (n - 1), as a linear
      permutation statistic does. The null covariance is that of √n·û: n / (n - 1)² times this.
    - A z-score is û over its null standard deviation, or √(n - 1) times Pearson's correlation.
    - A kurtosis is Σa⁴ / (n·variance²), which is 3 for a normal variable.
    """
    cdef Py_ssize_t side = 3 * J + 1, n_live = 0, i, j
    if state.shape[0] != 6 * J + side * side:
        raise ValueError(f"not a state of {J} locations")
    cdef const double *means = &state[0]
    cdef const double *fourths = &state[4 * J]
    cdef const double *gram = &state[6 * J]
    cdef double n = gram[side * side - 1], var_k, var_l, largest = 0
    result = np.zeros((2 * J + 3, J))
    cdef double[:, ::1] out = result
    cdef double *witness = &out[2 * J, 0]
    cdef double *z_scores = &out[2 * J + 1, 0]
    cdef double *kurtosis_products = &out[2 * J + 2, 0]

    for i in range(J):
        witness[i] = gram[3 * J * side + i] / (n - 1)
        var_k, var_l = gram[(J + i) * (side + 1)] / n, gram[(2 * J + i) * (side + 1)] / n
        if (
            var_k > (constant_spread * means[i]) ** 2 + least_variance
            and var_l > (constant_spread * means[J + i]) ** 2 + least_variance
        ):
            n_live += 1
            z_scores[i] = witness[i] * (n - 1) * sqrt((n - 1) / (var_k * var_l)) / n
            kurtosis_products[i] = (
                fourths[i] / (n * var_k * var_k) * (fourths[J + i] / (n * var_l * var_l))
            )
            largest = max(largest, kurtosis_products[i])
    cdef double null_factor = n / ((n - 1) * (n - 1) * (n - 1))
    for i in range(J):
        for j in range(J):
            out[i, j] = (gram[i * side + j] - (n - 2) * witness[i] * witness[j]) / n
            out[J + i, j] = (
                gram[(J + i) * side + J + j] * gram[(2 * J + i) * side + 2 * J + j] * null_factor
            )
    result.flags.writeable = False
    return (
        result[2 * J], result[:J], result[J:2 * J], result[2 * J + 1], result[2 * J + 2],
        largest, n_live,
    )


cdef inline void add_multiple(
    double *total, double factor, const double *values, Py_ssize_t count
) noexcept:
    cdef Py_ssize_t i
    for i in range(count):
        total[i] += factor * values[i]


def solve_if_regular(
    const double[:] witness, const double[:, :] used, const double[:, :] other, double tolerance
):
    """Return uᵀd and dᵀ·other·d for d = used⁻¹u, by Cholesky's method.

    `used` is the covariance that whitens the witness u, so the first is the squared Mahalanobis
    length of u. The second is the variance of dᵀu by the `other` estimate; the two are equal if
    the estimates agree. With S = diag(scale) and S·used·S = LLᵀ, d = S L⁻ᵀ L⁻¹ S u.

    Returns None unless, on the correlation scale, every eigenvalue is sure to exceed
    `tolerance` times the largest.
    """
    cdef Py_ssize_t J = witness.shape[0], i, j, k
    if not used.shape[0] == used.shape[1] == other.shape[0] == other.shape[1] == J:
        raise ValueError(f"expected two matrices of side {J}")
    cdef Scratch memory = Scratch(1, J * (J + 3))
    # `inverse` becomes L⁻¹ a row at a time, mirrored so that its columns are contiguous too.
    # `row` is that row of L, and `direction` is d.
    cdef double *inverse = memory.start
    cdef double *row = inverse + J * J
    cdef double *direction = row + J
    cdef double *scale = direction + J
    cdef double pivot, whitened, row_sum, inverse_trace = 0, max_row_sum = 0
    cdef double mahalanobis = 0, other_variance = 0
    for i in range(J):
        if not used[i, i] > 0:
            return None
        scale[i] = 1 / sqrt(used[i, i])

    for i in range(J):
        pivot = 1
        memset(row, 0, i * sizeof(double))
        for k in range(i):
            add_multiple(row + k, used[i, k] * scale[i] * scale[k], inverse + k * J + k, i - k)
            pivot -= row[k] * row[k]
        if not pivot > tolerance:
            return None
        inverse[i * J + i] = pivot = 1 / sqrt(pivot)
        for j in range(i):
            add_multiple(inverse + i * J, -pivot * row[j], inverse + j * J, j + 1)
        whitened = 0
        for k in range(i + 1):
            inverse[k * J + i] = inverse[i * J + k]
            whitened += inverse[i * J + k] * witness[k] * scale[k]
            inverse_trace += inverse[i * J + k] * inverse[i * J + k]
        mahalanobis += whitened * whitened
        for k in range(i + 1):
            direction[k] += whitened * inverse[i * J + k] * scale[k]

    for i in range(J):
        row_sum = 0
        for j in range(J):
            row_sum += abs(used[i, j]) * scale[i] * scale[j]
            other_variance += direction[i] * other[i, j] * direction[j]
        max_row_sum = max(max_row_sum, row_sum)
    # The inverse's trace bounds its largest eigenvalue, and by Gershgorin's theorem a row sum
    # bounds the matrix's. So their product bounds the condition number.
    return (mahalanobis, other_variance) if inverse_trace * max_row_sum * tolerance < 1 else None
