"""Keeps the pickles of earlier releases loadable: they name the modules of their day.

Each old module is an alias of this one, which imports every name that those pickles use.
"""

# ruff: noqa: F401
import sys

from fsic_fast._api._accumulator import _unpickle_accumulator
from fsic_fast._features._kernels import (
    CallableKernel,
    FullGaussian,
    Gaussian,
    Laplacian,
    Matern52,
    Polynomial,
)
from fsic_fast._features._locations import _unpickle_locations
from fsic_fast._features._warped import WarpedGaussian
from fsic_fast._results._dependence import DependenceResult
from fsic_fast._results._nfsic import NFSICResult
from fsic_fast._results._pairwise import PairwiseResult
from fsic_fast._results._single import IndependenceResult

OLD_MODULES = (
    *("_independence", "_independence._accumulator"),
    *("_inference", "_inference._results", "_inference._pairs", "_inference._pairs._result"),
    *("_values", "_values._kernels", "_values._locations", "_values._warped"),
)
sys.modules.update({f"fsic_fast.{name}": sys.modules[__name__] for name in OLD_MODULES})
