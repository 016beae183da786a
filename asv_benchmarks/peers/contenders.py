"""Each test as a function from two matrices to a p-value, with no permutations if it can."""

from collections.abc import Callable
from typing import Any

import dcor
import numpy as np
from causallearn.utils.KCI.KCI import KCI_UInd
from causallearn.utils.RCIT.RCIT import RIT
from hyppo.independence import Dcorr
from scipy import stats

import fsic_fast as ff

from ..benchmarks.common import hyppo_hsic

Contender = Callable[[np.ndarray, np.ndarray], float]


def _ours(test: Callable[..., Any]) -> Contender:
    return lambda x, y: test(x, y, rng=0, workers=1).pvalue


def _each_pair(test: Callable[..., Any]) -> Contender:
    """A test of two columns takes the best pair, with Bonferroni's factor."""
    return lambda x, y: x.shape[1] * y.shape[1] * min(test(a, b).pvalue for a in x.T for b in y.T)


def _dcor(x: np.ndarray, y: np.ndarray) -> float:
    """Its own tests take quadratic time, so use its statistic with hyppo's χ² bound."""
    if x.shape[1] == y.shape[1] == 1:
        squared = dcor.u_distance_correlation_sqr(x.ravel(), y.ravel(), method="mergesort")
    else:
        squared = dcor.u_distance_correlation_sqr(x, y)
    return stats.chi2.sf(len(x) * squared + 1, 1)


OURS = {"independence_test": _ours(ff.independence_test), "nfsic": _ours(ff.nfsic)}
CORRELATIONS = {
    "Pearson": _each_pair(stats.pearsonr),
    "Spearman": _each_pair(stats.spearmanr),
    "Chatterjee's ξ": _each_pair(stats.chatterjeexi),
}
CONTENDERS: dict[str, Contender] = {
    **OURS,
    **CORRELATIONS,
    "dcor": _dcor,
    "hyppo Dcorr": lambda x, y: Dcorr().test(x, y, workers=1, auto=True).pvalue,
    "hyppo Hsic": lambda x, y: hyppo_hsic(x, y).pvalue,
    "causal-learn KCI": lambda x, y: KCI_UInd().compute_pvalue(x, y)[0],
    "causal-learn RIT": lambda x, y: RIT().compute_pvalue(x, y)[0],
}
