import numpy as np
from numpy.typing import NDArray

from fsic_fast._typing import Floats, Indices

class Side:
    count: int
    groups: Indices
    weights: Floats
    ranks: Floats
    rarities: Floats
    def __init__(
        self,
        moments: Floats,
        starts: Indices,
        stops: Indices,
        kinds: Indices,
        shares: Floats,
        n_values: Floats,
        kernel_skewness: Floats,
        kind_weights: Floats,
        n: float,
    ) -> None: ...

class Grid:
    entropy: float
    def __init__(self, x: Side, y: Side, n: float, bonus: float, inflation: float) -> None: ...
    def log_inverse_p(self, covariances: Floats) -> Floats: ...
    def cells(self, covariances: Floats) -> Floats: ...

def group_traits(
    moments: Floats, is_single: NDArray[np.uint8], n_values: Floats, n: float
) -> Floats: ...
def cell_tails(
    values: Floats,
    x: Floats,
    y: Floats,
    x_singles: int,
    y_singles: int,
    n: float,
    inflation: Floats,
) -> Floats: ...
def harmonic_tail(log_inverse_p: float, entropy: float) -> float: ...
def harmonic_tails(log_inverse_p: Floats, entropy: Floats) -> Floats: ...
