from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fsic_fast._core._panels import Panel
from fsic_fast._typing import Floats, Indices

class TileSide:
    descriptions: object
    def __init__(
        self,
        panel: Panel,
        counts: NDArray[np.uint64],
        missing: NDArray[np.unsignedinteger[Any]],
        detail: Floats,
        weights: Sequence[float],
        fewest_rows: float,
        earlier: object,
    ) -> None: ...

def score_tile(
    x: TileSide,
    y: TileSide,
    cross: Floats | tuple[NDArray[np.void], Indices] | None,
    n_rows: Floats,
    inflation: Floats | float,
    copies: Floats | float,
    is_square: bool,
) -> tuple[Floats, NDArray[np.int8]]: ...
