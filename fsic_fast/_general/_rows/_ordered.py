"""Rows whose order matters, though the user has not said why: a series, a season or a panel."""

import numpy as np

from fsic_fast._general._rows._model import BandedCells, Spectrum
from fsic_fast._general._rows._time_series import TimeSeriesModel
from fsic_fast._typing import Floats

# A cycle that is no cosine of the transform spreads over frequencies that lie this far apart.
LEAKS = 1, 2


class OrderedRows(TimeSeriesModel):
    name = "ordered"
    # In a panel both sides jump where a unit ends, so their changes are large in the same rows.
    bend_shares = 0, 0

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
