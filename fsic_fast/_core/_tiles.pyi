from fsic_fast._core._features import BoundRows
from fsic_fast._typing import Floats, Orders

def strip_sums(
    x: BoundRows, y: BoundRows, location_centres: Floats, row_centres: Floats, n_threads: int
) -> tuple[Floats, Floats, Floats]: ...
def permuted_products(k: Floats, l: Floats, orders: Orders, n_threads: int) -> Floats: ...
