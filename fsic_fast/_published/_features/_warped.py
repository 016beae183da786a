"""The kernel of tuned locations."""

import numpy as np
from numpy.typing import ArrayLike

from fsic_fast._core._features import FeatureMap
from fsic_fast._published._features._kernel_base import Kernel, frozen_floats, positive_per_column
from fsic_fast._published._features._maps import KernelFeatures
from fsic_fast._typing import Floats, Indices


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
        centre, scale, bend, _ = self._parameters.values()
        t = (rows - centre) * scale
        # The warp is flat long before the square of t overflows.
        t = np.where(bend > 0, np.clip(t, -1e100, 1e100), t)
        return np.asarray(t / np.sqrt(1 + bend * t * t))

    def _unwarp(self, points: Floats) -> Floats:
        centre, scale, bend, _ = self._parameters.values()
        # Far outliers round to the edge of the warp's range, which has no preimage.
        t = points / np.sqrt(np.maximum(1 - bend * points * points, 1e-12))
        return centre + t / np.where(scale > 0, scale, np.inf)

    def _on_columns(self, columns: Indices) -> "WarpedGaussian":
        centre, scale, bend, widths = self._parameters.values()
        return WarpedGaussian(centre[columns], scale[columns], bend[columns], widths)

    def _replace(self, **changes: Floats) -> "WarpedGaussian":
        return WarpedGaussian(**self._parameters | changes)

    def _at(self, locations: Floats) -> KernelFeatures:
        centre, scale, bend, widths = self._parameters.values()
        if locations.shape[1:] != centre.shape or widths.size not in (1, len(locations)):
            raise ValueError(
                f"this tuned kernel is for {widths.size} locations in {centre.size} columns; "
                f"got shape {locations.shape}"
            )
        rates = np.broadcast_to(0.5 / widths**2, len(locations))
        bends = bend if bend.any() else None
        return KernelFeatures(FeatureMap(self._warp(locations), rates, centre, scale, bend=bends))
