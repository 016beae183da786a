"""The tests on grids in plain NumPy, row by row, from their formulas."""

import itertools

import numpy as np
from scipy import optimize, special, stats

NODES, NODE_WEIGHTS = np.polynomial.legendre.leggauss(200)


def averaged(function, values):
    """The mean of function(u) over the uniform ranks u that each row shares with its ties."""
    low, high = (stats.rankdata(values, "min") - 1), stats.rankdata(values, "max")
    u = (low[:, None] + (high - low)[:, None] * (NODES + 1) / 2) / len(values)
    return function(u) @ NODE_WEIGHTS / 2


def score(u):
    c = 2 * u - 1
    return (c + 0.9 * c**7) / (1 / 3 + 0.2 + 0.81 / 15) ** 0.5


def cosine(j):
    return lambda u: 2**0.5 * np.cos(np.pi * j * u)


def column_features(values, n_waves, n_bumps=0, n_tails=0):
    functions = [score, lambda u: score(u) ** 2 - 1, *map(cosine, range(1, n_waves + 1))]
    for i in range(n_bumps):
        functions.append(lambda u, i=i: (1 - ((u * n_bumps - i - 0.5) / 2.5) ** 2).clip(0) ** 2)
    for share in 0.5 ** np.arange(5, 5 + n_tails):
        functions += [lambda u, s=share: u < s, lambda u, s=share: u > 1 - s]
    return np.array([averaged(function, values) for function in functions])


def deviance_share(t):
    return 2 * (special.xlog1py(1 + t, t) - t) / t**2 if abs(t) > 1e-6 else 1.0


def single_tail(a, b, n_values):
    """The p-value of one feature against one, which take `n_values` values."""
    n, z = len(a), np.corrcoef(a, b)[0, 1] * (len(a) - 1) ** 0.5
    skews = stats.skew([a, b], axis=1)
    skew = np.sign(z) * skews.prod() / n**0.5
    kurtosis = (stats.kurtosis([a, b], axis=1).prod() - 6) / n - skew**2
    gaps = np.sqrt(skews**2 + 4) / (np.array(n_values) - 1)
    z = max(abs(z) - gaps.prod() / n**0.5 / 2, 0)
    from_kurtosis = max(kurtosis * (z * z - 2) / (4 + z * max(kurtosis, 0) ** 0.5), -0.9)
    as_count = z * z * deviance_share(max(max(skew * z, -0.9) + from_kurtosis, -0.9))
    jump = stats.kurtosis([a, b], axis=1).clip(0).prod() ** 0.25
    return stats.chi2.sf(min(as_count, max(z - jump, 0) ** 2 + 2 * np.log(n / 2)), 1)


def scaled(features):
    """Centre a group, and scale it so that tr G = tr G²."""
    features = features - features.mean(axis=1, keepdims=True)
    eigenvalues = np.linalg.eigvalsh(features @ features.T / features.shape[1])
    return features * (eigenvalues.sum() / (eigenvalues @ eigenvalues)) ** 0.5


def cell_statistic(a, b):
    n = a.shape[1]
    return (n - 1) * ((scaled(a) @ scaled(b).T / n) ** 2).sum()


def pair_tails(columns, target):
    """The p-value of each product of two columns' scores, against the target's score."""
    scores, n_values = [averaged(score, column) for column in columns.T], [len(target)] * 2
    pairs, other = itertools.combinations(scores, 2), averaged(score, target)
    return np.array([single_tail(a * b, other, n_values) for a, b in pairs])


def harmonic_pvalue(pvalues, weights, overlap=1):
    weights = weights / weights.sum()
    total, entropy = (weights / pvalues).sum(), max(stats.entropy(weights.ravel()) - overlap, 0)

    def surplus(log):
        drift = (-np.expm1(-log)) ** 0.5 * (entropy + min(entropy, log))
        return np.exp(log) + drift - total

    return np.exp(-optimize.brentq(surplus, 0, 100))
