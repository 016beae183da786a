import numpy as np
from numpy.typing import NDArray

from fsic_fast._typing import Indices, Orders

DEPTH: int
PADDING: int

class Columns:
    lines: NDArray[np.float32]
    def __init__(
        self,
        lines: NDArray[np.float32],
        masks: NDArray[np.float32],
        mask_of: Indices,
        first_coding: Indices,
        codes: Orders,
        orders: Orders,
    ) -> None: ...
    def fit(self, start: int, stop: int) -> None: ...
