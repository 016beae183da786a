import numpy as np
from numpy.typing import NDArray

from fsic_fast._typing import Floats

SIGNIFICANCE: float

def rare_below(n: float, n_features: float) -> float: ...
def gain_beyond_chance(correlation: float, k: float, l: float, n: float) -> float: ...
def less_chance(correlation: float, k: float, l: float, n: float) -> float: ...
def shrunk_by_pvalue(effect_size: float, log_pvalue: float) -> float: ...
def shrink_by_pvalues(effect_sizes: Floats, log_pvalues: Floats) -> None: ...
def tile_effects(
    correlations: Floats,
    scales: Floats,
    n_rows: Floats,
    is_wanted: NDArray[np.uint8],
    x: Floats,
    y: Floats,
) -> tuple[Floats, NDArray[np.int8]]: ...
