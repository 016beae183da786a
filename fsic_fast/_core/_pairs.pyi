import numpy as np
from numpy.typing import NDArray

from fsic_fast._typing import Floats, Indices

class TileSide:
    def __init__(
        self,
        is_label: NDArray[np.uint8],
        offsets: Indices,
        n_values: Floats,
        powers: Floats,
        fewest_rows: float,
        refit_below: float,
        codes: NDArray[np.uint16] | None = None,
    ) -> None: ...

def score_tile(
    x: TileSide, y: TileSide, cross: Floats, n_rows: Floats, is_square: bool
) -> tuple[Floats, NDArray[np.int8]]: ...
