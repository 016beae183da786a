from fsic_fast._typing import Floats, Indices

def nested_whitener(scatter: Floats, floors: Floats) -> Floats: ...
def farthest_points(lines: Floats, count: int) -> tuple[Indices, Floats]: ...
def cell_scores(
    statistics: Floats,
    means: Floats,
    variances: Floats,
    row_skews_squared: Floats,
    pair_skews: Floats,
) -> Floats: ...
