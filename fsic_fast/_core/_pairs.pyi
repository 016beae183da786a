import numpy as np
from numpy.typing import NDArray

from fsic_fast._core._columns import Columns
from fsic_fast._typing import Floats

def score_tile(
    x: Columns,
    y: Columns,
    top: int,
    left: int,
    cross: NDArray[np.float32],
    same_masks: NDArray[np.uint8],
) -> Floats: ...
