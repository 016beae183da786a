import numpy as np
from numpy.typing import NDArray

from fsic_fast._typing import Floats, Floats32, Indices

DEPTH: int
MISSING: int

class Panel:
    def __init__(
        self,
        codes: NDArray[np.uint16],
        is_label: NDArray[np.uint8],
        offsets: Indices,
        values: Floats32,
    ) -> None: ...
    def lines(self, start: int, stop: int, space: Floats32) -> Floats32: ...
    def powers(self, ends: Indices, rows: Indices, are_mixed: bool) -> Floats: ...
    def add_by_label(self, start: int, features: Floats32, out: Floats) -> None: ...
    def count_labels(self, other: Panel) -> Floats: ...
