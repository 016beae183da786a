import numpy as np
from numpy.typing import NDArray

from fsic_fast._typing import Floats

def rough_scores(columns: Floats, is_label: NDArray[np.uint8]) -> Floats: ...
def whiteness(features: Floats) -> Floats: ...
