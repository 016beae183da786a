from fsic_fast._core._features import BoundRows
from fsic_fast._typing import Floats

class Coordinates:
    def __init__(self, rows: Floats) -> None: ...

class GradientSide:
    def __init__(self, rows: BoundRows, coordinates: Coordinates, terms: Floats) -> None: ...

def weighted_sums(x: GradientSide, y: GradientSide, n_threads: int) -> tuple[Floats, Floats]: ...
