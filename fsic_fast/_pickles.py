"""Pickles as plain records: a name from the table below, and the object's fields.

They name no module but this one, so the code is free to move. The pickles of earlier releases
name the modules of their day, and each of those is an alias of this one.
"""

import copyreg
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from fsic_fast._data._row_models import Groups, TimeSeries
from fsic_fast._general._calls._accumulator import IndependenceAccumulator, _unpickle
from fsic_fast._general._findings._findings import Findings, Setting
from fsic_fast._general._findings._histogram import BinnedColumn, Histogram
from fsic_fast._general._findings._lead import Lead
from fsic_fast._general._findings._pattern import Shape
from fsic_fast._general._findings._profile import ProfileSums
from fsic_fast._general._findings._strength import Correlation, ScoreSums
from fsic_fast._general._results._comparison import ComparisonResult
from fsic_fast._general._results._dependence import ConfidenceInterval, DependenceResult
from fsic_fast._general._results._groupwise import GroupwiseResult
from fsic_fast._general._results._pairwise import PairwiseResult
from fsic_fast._inference._result import IndependenceResult
from fsic_fast._published._calls._accumulator import NFSICAccumulator, _unpickle_accumulator
from fsic_fast._published._features import _kernels
from fsic_fast._published._features._locations import Locations, _unpickle_locations
from fsic_fast._published._features._warped import WarpedGaussian
from fsic_fast._published._results._nfsic import NFSICResult
from fsic_fast._report._report import Report
from fsic_fast.causal._bound import BoundTable
from fsic_fast.causal._search_warnings import SearchWarnings

# A name must never change. If a class does, its `__setstate__` migrates the older fields.
RECORDS: dict[str, Any] = {
    "BinnedColumn": BinnedColumn,
    "BoundTable": BoundTable,
    "CallableKernel": _kernels.CallableKernel,
    "ComparisonResult": ComparisonResult,
    "ConfidenceInterval": ConfidenceInterval,
    "Correlation": Correlation,
    "DependenceResult": DependenceResult,
    "Findings": Findings,
    "FullGaussian": _kernels.FullGaussian,
    "Gaussian": _kernels.Gaussian,
    "Groups": Groups,
    "GroupwiseResult": GroupwiseResult,
    "Histogram": Histogram,
    "IndependenceAccumulator": IndependenceAccumulator,
    "IndependenceResult": IndependenceResult,
    "Laplacian": _kernels.Laplacian,
    "Lead": Lead,
    "Locations": Locations,
    "Matern52": _kernels.Matern52,
    "NFSICAccumulator": NFSICAccumulator,
    "NFSICResult": NFSICResult,
    "PairwiseResult": PairwiseResult,
    "Polynomial": _kernels.Polynomial,
    "ProfileSums": ProfileSums,
    "Report": Report,
    "ScoreSums": ScoreSums,
    "SearchWarnings": SearchWarnings,
    "Setting": Setting,
    "Shape": Shape,
    "TimeSeries": TimeSeries,
    "WarpedGaussian": WarpedGaussian,
}
# How a class is built from the arguments of its `__reduce__`, where that is not by `__new__`.
_BUILDERS: dict[Any, Callable[..., Any]] = {
    IndependenceAccumulator: _unpickle,
    NFSICAccumulator: _unpickle_accumulator,
    Locations: _unpickle_locations,
    _kernels.CallableKernel: _kernels.CallableKernel,
}


def restore(name: str, *arguments: Any) -> Any:
    cls = RECORDS[name]
    build = _BUILDERS.get(cls) or getattr(cls, "_restore", None) or partial(cls.__new__, cls)
    return build(*arguments)


def _reduce(name: str, value: Any) -> tuple[Any, ...]:
    build, arguments, *state = value.__reduce_ex__(4)
    # Python's own way passes the class first.
    arguments = arguments[1:] if build.__module__ == "copyreg" else arguments
    return restore, (name, *arguments), *state


for _name, _cls in RECORDS.items():
    copyreg.pickle(_cls, partial(_reduce, _name))

_OLD_MODULES = {
    "_independence": "_accumulator",
    "_inference": "_results _pairs _pairs._result",
    "_values": "_kernels _locations _warped",
    "_api": """_accumulator _bound _causal_learn _fsic _groupwise _hsic _independence_accumulator
        _independence_stream _independence_test _nfsic _nfsic_stream _optimize_locations _pairwise
        _random_locations _rdc""",
    "_features": "_kernels _locations _warped",
    "_findings": "_findings _histogram _lead _pattern _strength",
    "_input": "_row_models",
    "_results": "_dependence _groupwise _nfsic _pairwise _single",
}
for _package, _modules in _OLD_MODULES.items():
    for _module in (_package, *(f"{_package}.{name}" for name in _modules.split())):
        sys.modules.setdefault(f"fsic_fast.{_module}", sys.modules[__name__])


def __getattr__(name: str) -> Any:
    """Find what an old pickle names: a record's class, a public call, or causal-learn's test."""
    if name == "CausalLearnTest":  # Importing it imports causal-learn.
        return import_module("fsic_fast.causal._causal_learn").CausalLearnTest
    package = sys.modules["fsic_fast"]
    if name in RECORDS or name in getattr(package, "__all__", ()):
        return RECORDS.get(name) or getattr(package, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
