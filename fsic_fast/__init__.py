"""Linear-time tests of independence, with p-values that hold."""

# ruff: noqa: E402
from fsic_fast._cli._interrupt import exit_on_interrupt as _exit_on_interrupt

# The imports below are most of the command's start, and run before any code of its own.
_exit_on_interrupt()

from fsic_fast import dask, datasets, io, plot, sklearn
from fsic_fast._config import show_config
from fsic_fast._independence._accumulator import NFSICAccumulator
from fsic_fast._independence._fsic import fsic
from fsic_fast._independence._hsic import hsic
from fsic_fast._independence._independence_test import independence_test
from fsic_fast._independence._nfsic import nfsic
from fsic_fast._independence._pairwise import pairwise
from fsic_fast._independence._rdc import rdc
from fsic_fast._independence._stream import nfsic_stream
from fsic_fast._inference._pairs._result import PairwiseResult
from fsic_fast._inference._random_locations import random_locations
from fsic_fast._inference._results import DependenceResult, IndependenceResult, NFSICResult
from fsic_fast._inference._search._optimize import optimize_locations
from fsic_fast._values._kernels import FullGaussian, Gaussian, Laplacian, Matern52, Polynomial
from fsic_fast._values._locations import Locations

__all__ = [
    "DependenceResult",
    "FullGaussian",
    "Gaussian",
    "IndependenceResult",
    "Laplacian",
    "Locations",
    "Matern52",
    "NFSICAccumulator",
    "NFSICResult",
    "PairwiseResult",
    "Polynomial",
    "dask",
    "datasets",
    "fsic",
    "hsic",
    "independence_test",
    "io",
    "nfsic",
    "nfsic_stream",
    "optimize_locations",
    "pairwise",
    "plot",
    "random_locations",
    "rdc",
    "show_config",
    "sklearn",
]
