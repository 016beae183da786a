"""Independent rows from which something has been taken out, so that they cannot be permuted."""

import numpy as np

from fsic_fast._general._rows._line_cells import SECOND_ESTIMATE_SHARE, Cells, Profile
from fsic_fast._general._rows._model import Bands, RowModel
from fsic_fast._typing import Floats, Floats32


class AdjustedRowsModel(RowModel):
    def bands(self, lines: Floats32) -> Bands:
        return Bands(lines, np.zeros(1, np.int64), np.array([lines.shape[1] - 1.0]))

    def summary(self, side: Profile) -> None:
        return None

    def null_means(self, cells: Cells) -> Floats:
        if cells.x.strata:
            # T's exact mean over all permutations within the strata.
            return cells.allowing_for_coincidences(cells.if_independent * cells.control_factor)
        # Each row is a term, as both spreads may follow z.
        by_rows = cells.x.squares @ cells.y.squares.T
        alike = SECOND_ESTIMATE_SHARE * cells.if_independent * cells.overlap
        return np.asarray(np.maximum(by_rows, alike) * cells.control_factor)
