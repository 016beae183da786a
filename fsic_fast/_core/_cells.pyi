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
        likeness: Floats,
        kind_weights: Floats,
        n: float,
    ) -> None: ...

class Grid:
    entropy: float
    def __init__(self, x: Side, y: Side, n: float, bonus: float) -> None: ...
    def evidence(self, covariances: Floats) -> Floats: ...
    def cells(self, covariances: Floats) -> Floats: ...

def harmonic_tail(evidence: float, entropy: float) -> float: ...
def harmonic_tails(evidence: Floats, entropy: Floats) -> Floats: ...
