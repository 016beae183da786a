"""How the cells of a test share its level. A cell weighs the product of its groups' weights."""

import numpy as np

from fsic_fast._general._features._groups import Kind
from fsic_fast._typing import Floats

# For each kind: its weight in the whole grid, its weight among the coarse features, and the rows
# at which it has half of those, as few rows seldom show a fine pattern. The coarse features are
# used where many pairs, lags or groups make the whole grid too dear, and so favour what is common.
_TABLE = {
    Kind.TREND: (1.0, 1.0, 0),
    Kind.BEND: (0.5, 0.25, 20),
    Kind.WAVE: (0.3, 0.11, 400),
    Kind.DETAIL: (1.0, 0.1, 400),
    Kind.BUMP: (0.07, 0, 400),
    Kind.TAIL: (0.02, 0, 0),
    Kind.LABEL: (0.2, 0, 0),
    Kind.LABELS: (1.0, 1.0, 0),
    Kind.COMPONENTS: (0.9, 0, 0),
    Kind.SCORES: (2.0, 0.8, 0),
    Kind.RADIUS: (0.6, 0, 0),
    Kind.INTERACTION: (0.3, 0.27, 0),
    Kind.QUADRATIC: (0.3, 0, 0),
    Kind.CLUSTER: (3.0, 0, 0),
}
_WHOLE, _COARSE, _HALF_WEIGHT_ROWS = np.array([_TABLE[kind] for kind in Kind]).T
# Dependence mostly links like with like, so in the whole grid a cell whose groups are of one kind
# weighs more.
SAME_KIND_BONUS = 4


def kind_weights(n: float, *, is_coarse: bool = False) -> Floats:
    """Return the weight of each `Kind` on its side, for n rows."""
    return np.asarray((_COARSE if is_coarse else _WHOLE) * (n / (n + _HALF_WEIGHT_ROWS)))
