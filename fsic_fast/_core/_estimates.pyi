from fsic_fast._typing import Floats

def estimates(
    state: Floats, J: int, constant_spread: float, least_variance: float
) -> tuple[Floats, Floats, Floats, Floats, Floats, float, int]: ...
def solve_if_regular(
    witness: Floats, used: Floats, other: Floats, tolerance: float
) -> tuple[float, float] | None: ...
