"""The O(J²) arithmetic between the moments and the p-value.

In NumPy these forty small operations would cost more than a pass over a thousand rows.
"""

import numpy as np

from libc.math cimport sqrt

from fsic_fast._core._runtime cimport Scratch


def estimates(const double[::1] state, Py_ssize_t J, double constant_spread, double least_variance):
    """Return û, ΓΓᵀ/n, the null covariance, z-scores, kurt k · kurt l, and the largest of those.

    The last three are 0 at a location with a constant feature. Also returns how many have none.
    """
    cdef Py_ssize_t side = 3 * J + 1, n_live = 0, i, j
    if state.shape[0] != 6 * J + side * side:
        raise ValueError(f"not a state of {J} locations")
    cdef const double *gram = &state[6 * J]
    cdef double n = gram[side * side - 1], var_k, var_l, largest = 0
    result = np.zeros((2 * J + 3, J))
    cdef double[:, ::1] out = result
    cdef double *witness = &out[2 * J, 0]

    for i in range(J):
        witness[i] = gram[3 * J * side + i] / (n - 1)
        var_k, var_l = gram[(J + i) * (side + 1)] / n, gram[(2 * J + i) * (side + 1)] / n
        if (
            var_k > (constant_spread * state[i]) ** 2 + least_variance
            and var_l > (constant_spread * state[J + i]) ** 2 + least_variance
        ):
            n_live += 1
            out[2 * J + 1, i] = witness[i] * (n - 1) * sqrt((n - 1) / (var_k * var_l)) / n
            out[2 * J + 2, i] = (
                state[4 * J + i] / (n * var_k * var_k) * (state[5 * J + i] / (n * var_l * var_l))
            )
            largest = max(largest, out[2 * J + 2, i])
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


def solve_if_regular(
    const double[:] witness, const double[:, :] used, const double[:, :] other, double tolerance
):
    """Return uᵀd and dᵀ·other·d for d = used⁻¹u, by Cholesky's method.

    Returns None unless, on the correlation scale, every eigenvalue is sure to exceed
    `tolerance` times the largest.
    """
    cdef Py_ssize_t J = witness.shape[0], i, j, k
    if not used.shape[0] == used.shape[1] == other.shape[0] == other.shape[1] == J:
        raise ValueError(f"expected two matrices of side {J}")
    cdef Scratch memory = Scratch(1, J * (J + 3))
    # `inverse` becomes the inverse of the lower factor, a row at a time.
    cdef double *inverse = memory.start
    cdef double *row = inverse + J * J
    cdef double *direction = row + J
    cdef double *scale = direction + J
    cdef double pivot, total, inverse_trace = 0, largest = 0, length = 0, spread = 0
    for i in range(J):
        if not used[i, i] > 0:
            return None
        scale[i] = 1 / sqrt(used[i, i])

    for i in range(J):
        pivot = 1
        for j in range(i):
            row[j] = 0
            for k in range(j + 1):
                row[j] += inverse[j * J + k] * used[i, k] * scale[i] * scale[k]
            pivot -= row[j] * row[j]
        if not pivot > tolerance:
            return None
        inverse[i * J + i] = pivot = 1 / sqrt(pivot)
        for j in range(i):
            for k in range(j + 1):
                inverse[i * J + k] -= pivot * row[j] * inverse[j * J + k]
        total = 0
        for k in range(i + 1):
            total += inverse[i * J + k] * witness[k] * scale[k]
            inverse_trace += inverse[i * J + k] * inverse[i * J + k]
        length += total * total
        for k in range(i + 1):
            direction[k] += total * inverse[i * J + k] * scale[k]

    for i in range(J):
        total = 0
        for j in range(J):
            total += abs(used[i, j]) * scale[i] * scale[j]
            spread += direction[i] * other[i, j] * direction[j]
        largest = max(largest, total)
    # The trace bounds the inverse's largest eigenvalue, and a row sum bounds the matrix's.
    return (length, spread) if inverse_trace * largest * tolerance < 1 else None
