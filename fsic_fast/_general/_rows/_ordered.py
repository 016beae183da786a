"""Rows whose order matters, though the user has not said why: a series, a season or a panel."""

import numpy as np

from fsic_fast._general._rows._model import BandedCells, Spectrum
from fsic_fast._general._rows._time_series import TimeSeriesModel
from fsic_fast._typing import Floats, Floats32

# A cycle that is no cosine of the transform spreads over frequencies that lie this far apart.
LEAKS = 1, 2
# Windows of so many frequencies are damped where their mean power is that many times the usual.
WINDOWS = {5: 3.0, 25: 1.6}
# The median of a normal variable's square.
MEDIAN_SQUARE = 0.455


class OrderedRows(TimeSeriesModel):
    name = "ordered"
    # In a panel both sides jump where a unit ends, so their changes are large in the same rows.
    bend_shares = 0, 0

    def flattened(self, features: Floats32) -> Floats32:
        """Damp the frequencies at which a feature is strong, such as a season's, which would else
        be most of the null's variance. The signs stay, and so the null holds."""
        from scipy import fft, ndimage  # slow to import

        is_missing, n = np.isnan(features), features.shape[1]
        own = np.where(is_missing, np.float32(0), features)
        own -= own.sum(axis=1, keepdims=True) / (n - is_missing.sum(axis=1, keepdims=True)).clip(1)
        coefficients = fft.dct(own * ~is_missing, n=fft.next_fast_len(n, real=True), norm="ortho")
        power = coefficients**2
        usual = np.median(power, axis=1, keepdims=True) / MEDIAN_SQUARE + 1e-30
        excess = [ndimage.uniform_filter1d(power, size) / limit for size, limit in WINDOWS.items()]
        coefficients /= np.sqrt(np.maximum(np.max(excess, axis=0) / usual, 1))
        return np.where(is_missing, features, fft.idct(coefficients, norm="ortho")[:, :n])

    def null_means(self, grid: BandedCells) -> Floats:
        """Allow for cycles that the sides share, such as a season, and for their shared jumps."""
        x, y = grid.x.extras, grid.y.extras
        leaked = sum(np.maximum(a @ b.T, 0) for a, b in zip(x.leaks, y.leaks, strict=True))
        factor = 1 + 2 * leaked / (x.periodogram @ y.periodogram.T + 1e-30)
        return np.asarray(np.maximum(super().null_means(grid) * factor, grid.cells.by_rows))

    def leaks(self, spectrum: Spectrum, coefficients: Floats) -> list[Floats]:
        """Terms at neighbouring frequencies then have one sign, and their products add up."""
        by_group = spectrum.moments.features.by_group
        return [by_group(coefficients[:, step:] * coefficients[:, :-step]) for step in LEAKS]
