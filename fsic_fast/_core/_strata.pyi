import numpy as np
from numpy.typing import NDArray

from fsic_fast._typing import Floats, Indices

MAX_VALUES: int

def count_in_strata(codes: NDArray[np.uint8], sizes: Indices, columns: list[int]) -> Floats: ...
def sums_in_strata(
    table: Floats,
    x_features: Floats,
    is_x_group: bool,
    y_features: Floats,
    is_y_group: bool,
    n: float,
) -> tuple[Floats, Floats, Floats]: ...
