"""Closed-form tail probabilities, as logarithms that stay finite."""

import math
from typing import Any

import numpy as np
from scipy import special

from fsic_fast._typing import Floats


def log_chi2_tail(df: float, value: float) -> float:
    """Return log P(χ²(df) ≥ value), also where `scipy.stats.chi2.logsf` gives −inf."""
    tail = float(special.gammaincc(df / 2, max(value / 2, 0.0)))
    return math.log(tail) if tail > 1e-290 else float(_far_gamma_tail(df / 2, value / 2))


def log_chi2_tails(df: Floats, values: Floats) -> Floats:
    """The same for arrays of one shape."""
    tails = special.gammaincc(df / 2, np.maximum(values / 2, 0))
    log_tails, is_far = np.log(np.maximum(tails, 1e-290)), tails <= 1e-290
    if is_far.any():
        log_tails[is_far] = _far_gamma_tail(df[is_far] / 2, values[is_far] / 2)
    return np.asarray(log_tails)


def log_normal_tails(squares: Floats) -> Floats:
    """Return log P(Z² ≥ square), to 0.3% of P, several times faster than `special.log_ndtr`.

    It uses Börjesson and Sundberg's (1979) form of Mills' ratio.
    """
    inverse_ratio = 0.661 * np.sqrt(squares) + 0.339 * np.sqrt(squares + 5.51)
    return np.asarray(math.log(math.sqrt(2 / math.pi)) - squares / 2 - np.log(inverse_ratio))


def _far_gamma_tail(shape: Any, x: Any) -> Any:
    """Legendre's continued fraction, which converges at once this far out."""
    fraction = 0.0
    for k in range(20, 0, -1):
        fraction = k * (k - shape) / (x + 2 * k + 1 - shape - fraction)
    return shape * np.log(x) - x - special.gammaln(shape) - np.log(x + 1 - shape - fraction)


def log_weighted_chi2_tail(weights: Floats, counts: Floats, x: float) -> float:
    """Return log P(Σ weight·χ²(count) ≥ x), by Barndorff-Nielsen's saddlepoint formula.

    Its relative error stays at a few percent far into the tail, where a gamma with the
    same two moments is too small by orders of magnitude.
    """
    weights, x = weights / weights.max(), x / weights.max()
    mean, variance = float(weights @ counts), 2 * float(weights**2 @ counts)
    if x <= 1e-9 * mean:
        return 0.0
    if abs(x - mean) < 1e-3 * math.sqrt(variance):
        # The formula is 0/0 at the mean.
        x = mean - 1e-3 * math.sqrt(variance)

    # Solve K'(s) = x for gap = 1 - 2s. 1/K' is concave in the gap and nearly straight, so
    # Newton's method climbs to the root from where the largest term alone would give x.
    gap = float(counts[np.argmax(weights)]) / x
    for _ in range(100):
        tilted = weights / (1 - weights + gap * weights)
        slope, curvature = float(tilted @ counts), float(tilted**2 @ counts)
        if slope - x < 1e-13 * x:
            break
        gap += slope * (slope - x) / (x * curvature)
    cumulant = -float(np.log(1 - weights + gap * weights) @ counts) / 2
    root = math.copysign(math.sqrt(max((1 - gap) * x - 2 * cumulant, 1e-12)), 1 - gap)
    score = (1 - gap) * math.sqrt(curvature / 2)
    return float(special.log_ndtr(-root - math.log(score / root) / root))


def log_largest_root_tail(p: int, q: int, x: float) -> float:
    """Return log P(σ² ≥ x) for the largest singular value of a p × q standard normal matrix.

    The expected Euler characteristic: the density of a root, with the determinant of the
    others replaced by its mean, a Laguerre polynomial. It is exact far out, and is used
    only beyond the polynomial's last zero; nearer in, where p is over one half, it gives 1.
    """
    p, q = min(p, q), max(p, q)
    if p == 1:
        return log_chi2_tail(q, x)
    zeros = special.roots_genlaguerre(p - 1, q - p)[0]
    if x <= zeros[-1]:
        return 0.0
    nodes, weights = special.roots_laguerre(96)
    roots = x + 2 * nodes
    terms = (q - p - 1) / 2 * np.log(roots) + np.log(roots[:, None] - zeros).sum(axis=1)
    constant = (math.log(math.pi) - (p + q - 3) * math.log(2) - x) / 2
    constant -= math.lgamma(p / 2) + math.lgamma(q / 2)
    euler = min(0.0, constant + float(np.logaddexp.reduce(terms + np.log(weights))))
    # It falls short by the chance of a second root above x, which is under its square.
    return min(0.0, euler + math.log1p(math.exp(euler) / 2))


def poisson_shrinkage(score: float, effective_rows: float) -> float:
    """Return the factor that allows for rare values in a standardised sum of squares.

    Its excess may come from one count, squared, or from a count of pairs of rows.
    """
    excess = max(score, 0) * math.sqrt(2) / effective_rows
    one_count, pairs = poisson_deviance(1, math.sqrt(excess)), poisson_deviance(1, excess)
    return min(float(one_count), math.sqrt(pairs))


def poisson_deviance(squared_z: Floats | float, excess: Floats | float) -> Floats:
    """Return what z² is worth if it comes from a count that is 1 + `excess` times its mean.

    For a Poisson count of mean λ, z² = λt², and the deviance is 2λ[(1 + t)ln(1 + t) − t].
    Unlike z², the deviance stays near χ² far into the tail, even where λ is small.
    """
    t = np.maximum(excess, 1e-4)
    return np.asarray(squared_z * 2 * ((1 + t) * np.log1p(t) - t) / t**2)


def log_largest_z_tail(zscores: Floats, kurtosis_products: Floats, n: int) -> float:
    """Return a log p-value for the largest z-score that allows for rare values.

    Each z gets the tail of a Poisson count whose skewness matches its kurtosis, in
    the signed-root form of Bennett's bound; Bonferroni covers signs and features.
    It is an approximation whose size is measured, not a proved bound.
    """
    deviance = poisson_deviance(zscores**2, np.abs(zscores) * np.sqrt(kurtosis_products / n))
    tail = float(special.log_ndtr(-math.sqrt(deviance.max())))
    return min(0.0, math.log(2 * zscores.size) + tail)
