from fsic_fast._typing import Block, Floats

class FeatureMap:
    def __init__(
        self,
        locations: Floats,
        rates: Floats,
        centre: Floats,
        scale: Floats,
        *,
        kind: str = ...,
        bend: Floats | None = None,
        offset: float = ...,
        degree: int = ...,
    ) -> None: ...
    @property
    def n_locations(self) -> int: ...

class BoundRows:
    def __init__(self, feature_map: FeatureMap, block: Block) -> None: ...

def evaluate(side: BoundRows, n_threads: int) -> Floats: ...
