"""Linear-time tests of independence, with p-values that hold."""

# ruff: noqa: E402
from fsic_fast._cli._interrupt import exit_on_interrupt as _exit_on_interrupt

# The imports below are most of the command's start, and run before any code of its own.
_exit_on_interrupt()

from fsic_fast import _pickles, causal, dask, datasets, exceptions, io, plot, sklearn  # noqa: F401
from fsic_fast._config import show_config
from fsic_fast._data._row_models import Groups, TimeSeries
from fsic_fast._general._calls._accumulator import IndependenceAccumulator
from fsic_fast._general._calls._compare import compare
from fsic_fast._general._calls._groupwise import groupwise
from fsic_fast._general._calls._independence_stream import independence_stream
from fsic_fast._general._calls._independence_test import independence_test
from fsic_fast._general._calls._pairwise import pairwise
from fsic_fast._general._calls._top_pairs import top_pairs
from fsic_fast._general._results._comparison import ComparisonResult
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._results._groupwise import GroupwiseResult
from fsic_fast._general._results._pairwise import PairwiseResult
from fsic_fast._inference._result import IndependenceResult
from fsic_fast._published._calls._accumulator import NFSICAccumulator
from fsic_fast._published._calls._fsic import fsic
from fsic_fast._published._calls._hsic import hsic
from fsic_fast._published._calls._nfsic import nfsic
from fsic_fast._published._calls._nfsic_stream import nfsic_stream
from fsic_fast._published._calls._optimize_locations import optimize_locations
from fsic_fast._published._calls._random_locations import random_locations
from fsic_fast._published._calls._rdc import rdc
from fsic_fast._published._features._kernels import (
    FullGaussian,
    Gaussian,
    Laplacian,
    Matern52,
    Polynomial,
)
from fsic_fast._published._features._locations import Locations
from fsic_fast._published._results._nfsic import NFSICResult
from fsic_fast._report._report import Report, report

__all__ = [
    "ComparisonResult",
    "DependenceResult",
    "FullGaussian",
    "Gaussian",
    "Groups",
    "GroupwiseResult",
    "IndependenceAccumulator",
    "IndependenceResult",
    "Laplacian",
    "Locations",
    "Matern52",
    "NFSICAccumulator",
    "NFSICResult",
    "PairwiseResult",
    "Polynomial",
    "Report",
    "TimeSeries",
    "causal",
    "compare",
    "dask",
    "datasets",
    "exceptions",
    "fsic",
    "groupwise",
    "hsic",
    "independence_stream",
    "independence_test",
    "io",
    "nfsic",
    "nfsic_stream",
    "optimize_locations",
    "pairwise",
    "plot",
    "random_locations",
    "rdc",
    "report",
    "show_config",
    "sklearn",
    "top_pairs",
]
