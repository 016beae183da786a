"""Independent rows. Each row's own a·bᵀ is one term."""

import numpy as np

from fsic_fast._general._rows._model import SECOND_ESTIMATE_SHARE, BandedCells, RowModel, Spectrum
from fsic_fast._general._sums._plain import Moments
from fsic_fast._typing import Floats


class IndependentRows(RowModel):
    are_rows_independent = True

    def __init__(self, *, is_fitted: bool) -> None:
        self._is_fitted = is_fitted

    def spectrum(self, moments: Moments) -> Spectrum:
        grams = [run[:, None] for run in moments.grams]
        return Spectrum(moments, np.array([moments.n_rows - 1.0]), moments.energy[:, None], grams)

    def null_means(self, grid: BandedCells) -> Floats:
        cells = grid.cells
        alike = cells.if_independent * cells.overlap * grid.weighting.factor
        if not (self._is_fitted or cells.blocks.is_weighted):
            is_exact = grid.has_exact_strata
            return grid.allowing_for_coincidences(cells.within_strata) if is_exact else alike
        # Both spreads may follow what is given, or the weights.
        return np.maximum(cells.by_rows, SECOND_ESTIMATE_SHARE * alike) * grid.control_factor
