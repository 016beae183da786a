import numpy as np
from numpy.typing import NDArray

from fsic_fast._typing import Floats, Indices

def bin_columns(
    columns: Floats, edges: Floats
) -> tuple[NDArray[np.uint8], Floats, Indices, NDArray[np.uint8]]: ...

class BinFeatures:
    def __init__(self, features: Floats) -> None: ...

def covariances(
    x: BinFeatures, x_bins: NDArray[np.uint8], y: BinFeatures, y_bins: NDArray[np.uint8]
) -> Floats: ...
