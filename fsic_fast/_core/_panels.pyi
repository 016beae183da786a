from typing import Any

import numpy as np
from numpy.typing import NDArray

from fsic_fast._typing import Floats, Floats32, Indices

DEPTH: int
BIN_MULTIPLE: int

class Panel:
    n_features: int
    n_leading: int
    n_codes: int
    n_detail: int
    def __init__(
        self,
        is_label: NDArray[np.uint8],
        offsets: Indices,
        values: Floats32,
        codes: NDArray[np.unsignedinteger[Any]] | None = None,
    ) -> None: ...
    def features(self, start: int, stop: int, space: Floats32) -> Floats32: ...
    def count_codes(
        self, ends: Indices, rows: Indices, out: NDArray[np.unsignedinteger[Any]]
    ) -> None: ...
    def detail_sums(self, other: Panel, is_single: bool) -> Floats: ...
    def sums_by_pair(self, other: Panel) -> tuple[Floats, Floats, Floats]: ...
    def sums_by_label(self, other: Panel) -> tuple[Floats, Floats]: ...
