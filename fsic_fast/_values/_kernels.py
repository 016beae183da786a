"""Kernels: their parameters, and how each is handed to the compiled loops."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from fsic_fast._core._features import FeatureMap
from fsic_fast._typing import Floats
from fsic_fast._values._features import Features


def frozen_floats(name: str, values: ArrayLike) -> Floats:
    """Return a read-only float64 copy of finite, real numbers."""
    given = np.asarray(values)
    if given.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, got {values!r:.60}")
    array = np.array(given, dtype=np.float64, order="C")
    if np.ma.is_masked(values) or not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, got {values!r:.60}")
    array.flags.writeable = False
    return array


def positive_per_column(name: str, values: ArrayLike) -> Floats:
    array = frozen_floats(name, values)
    if array.ndim > 1 or array.size == 0:
        raise ValueError(f"{name} must be a number or one for each column, got shape {array.shape}")
    if array.min() < np.finfo(float).tiny:
        raise ValueError(f"{name} must be positive, got {array.min()}")
    return array


def for_columns(name: str, values: Floats, n_columns: int) -> Floats:
    if values.ndim and len(values) != n_columns:
        raise ValueError(f"{name} has {len(values)} entries, but there are {n_columns} columns")
    return np.broadcast_to(values, n_columns)


class Kernel(ABC):
    """An immutable kernel. Its parameters are its constructor's arguments, as arrays."""

    # Saved files name their kernels, so a class here is never renamed.
    _by_name: ClassVar[dict[str, type["Kernel"]]] = {}
    __slots__ = ("_parameters",)
    _parameters: dict[str, Floats]

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("fsic_fast."):
            Kernel._by_name[cls.__name__] = cls

    @abstractmethod
    def _at(self, locations: Floats) -> Features:
        """Return the functions k(·, v) for the rows v of `locations`."""

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Kernel)
            and type(other) is type(self)
            and all(
                np.array_equal(a, other._parameters[key]) for key, a in self._parameters.items()
            )
        )

    def __hash__(self) -> int:
        return hash((type(self), *(tuple(array.flat) for array in self._parameters.values())))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self._parameters.values())

    def __repr__(self) -> str:
        with np.printoptions(precision=4, threshold=6, edgeitems=2):
            shown = ", ".join(f"{key}={value}" for key, value in self._parameters.items())
        return f"{type(self).__name__}({shown})"


class Gaussian(Kernel):
    """The kernel exp(−‖a − b‖² / 2σ²).

    Parameters
    ----------
    bandwidth : float or array_like of shape (d,)
        σ in the units of the data: one number, or one for each column.
    """

    __slots__ = ()

    def __init__(self, bandwidth: ArrayLike) -> None:
        self._parameters = {"bandwidth": positive_per_column("bandwidth", bandwidth)}

    @property
    def bandwidth(self) -> float | Floats:
        bandwidth = self._parameters["bandwidth"]
        return bandwidth if bandwidth.ndim else float(bandwidth)

    def _scale(self, n_columns: int) -> Floats:
        return 1 / for_columns("bandwidth", self._parameters["bandwidth"], n_columns)

    def _at(self, locations: Floats) -> Features:
        scale = self._scale(locations.shape[1])
        # Subtracting a location first keeps the digits of data with a large offset.
        centre = locations[0]
        rates = np.full(len(locations), 0.5)
        points = (locations - centre) * scale
        if not np.abs(points).max() < 1e150:
            raise ValueError("the kernel overflows: the locations are over 1e150 widths apart")
        return Features(FeatureMap(points, rates, centre, scale))


class WarpedGaussian(Kernel):
    """The kernel that tuning returns: a Gaussian on columns whose tails are pulled in.

    A value x becomes t = (x − centre)·scale, then φ = t/√(1 + bend·t²). Location j has
    the kernel exp(−‖φ(a) − φ(b)‖² / 2·widths[j]²). A column of scale 0 is ignored.
    """

    __slots__ = ()

    def __init__(
        self, centre: ArrayLike, scale: ArrayLike, bend: ArrayLike, widths: ArrayLike
    ) -> None:
        self._parameters = {
            "centre": frozen_floats("centre", centre),
            "scale": frozen_floats("scale", scale),
            "bend": frozen_floats("bend", bend),
            "widths": positive_per_column("widths", widths),
        }

    def _warp(self, rows: Floats) -> Floats:
        t = (rows - self._parameters["centre"]) * self._parameters["scale"]
        return t / np.sqrt(1 + self._parameters["bend"] * t * t)

    def _unwarp(self, points: Floats) -> Floats:
        centre, scale, bend, _ = self._parameters.values()
        # Far outliers round to the edge of the warp's range, which has no preimage.
        t = points / np.sqrt(np.maximum(1 - bend * points * points, 1e-12))
        return centre + t / np.where(scale > 0, scale, np.inf)

    def _replace(self, **changes: Floats) -> "WarpedGaussian":
        return WarpedGaussian(**self._parameters | changes)

    def _at(self, locations: Floats) -> Features:
        centre, scale, bend, widths = self._parameters.values()
        if locations.shape[1:] != centre.shape or widths.size not in (1, len(locations)):
            raise ValueError(
                f"this tuned kernel is for {widths.size} locations in {centre.size} columns; "
                f"got shape {locations.shape}"
            )
        rates = np.broadcast_to(0.5 / widths**2, len(locations))
        bends = bend if bend.any() else None
        return Features(FeatureMap(self._warp(locations), rates, centre, scale, bend=bends))
