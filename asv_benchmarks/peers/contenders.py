"""Each test as a function from two columns to a p-value, in its fastest documented form."""

from collections.abc import Callable
from typing import Any

import dcor
import numpy as np
from causallearn.utils.KCI.KCI import KCI_UInd
from causallearn.utils.RCIT.RCIT import RIT
from hyppo.independence import Dcorr
from scipy import stats

import fsic_fast as ff

from ..benchmarks.common import hyppo_hsic, reference


def _ours(test: Callable[..., Any], **options: Any) -> Callable[..., float]:
    return lambda x, y: test(x, y, rng=0, workers=1, **options).pvalue


def _numpy(x: np.ndarray, y: np.ndarray) -> float:
    v, w = np.random.default_rng(0).standard_normal((2, 10, 1))
    return reference.nfsic(x, y, v * x.std(), w * y.std(), x.std(), y.std())[1]


def _dcor(x: np.ndarray, y: np.ndarray) -> float:
    """Its own tests take quadratic time, so use its fast statistic with hyppo's χ² bound."""
    squared = dcor.u_distance_correlation_sqr(x.ravel(), y.ravel(), method="mergesort")
    return stats.chi2.sf(len(x) * squared + 1, 1)


OURS = {
    "independence_test": _ours(ff.independence_test),
    "nfsic": _ours(ff.nfsic),
    "nfsic, random locations": _ours(ff.nfsic, locations="random"),
    "hsic": _ours(ff.hsic),
}
THEIRS = {
    "NumPy NFSIC, random locations": _numpy,
    "hyppo Hsic": lambda x, y: hyppo_hsic(x, y).pvalue,
    "hyppo Dcorr": lambda x, y: Dcorr().test(x, y, workers=1, auto=True).pvalue,
    "dcor": _dcor,
    "causal-learn KCI": lambda x, y: KCI_UInd().compute_pvalue(x, y)[0],
    "causal-learn RCIT (RIT)": lambda x, y: RIT().compute_pvalue(x, y)[0],
    "SciPy chatterjeexi": lambda x, y: stats.chatterjeexi(x.ravel(), y.ravel()).pvalue,
}
CONTENDERS = OURS | THEIRS
