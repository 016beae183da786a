from typing import TypeAlias

from fsic_fast._core._features import BoundRows
from fsic_fast._typing import Floats

_Sums: TypeAlias = tuple[Floats, Floats, Floats, Floats]

def training_lines(rows: Floats) -> Floats: ...

class GradientSide:
    def __init__(self, rows: BoundRows, lines: Floats, terms: Floats) -> None: ...

def weighted_sums(x: GradientSide, y: GradientSide, n_threads: int) -> tuple[_Sums, _Sums]: ...
