"""The picture of a screen."""

from typing import TYPE_CHECKING

import numpy as np

from fsic_fast._input._extras import import_extra
from fsic_fast._results._pairwise import PairwiseResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_NAMED_COLUMNS = 60


def matrix(result: PairwiseResult, *, alpha: float = 0.05, ax: "Axes | None" = None) -> "Axes":
    """Draw the effect sizes of `pairwise`.

    Pairs with a q-value above `alpha` are white, and untested ones grey. Up to 60 columns
    a side are named.

    Parameters
    ----------
    result : PairwiseResult
    alpha : float
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(result, PairwiseResult):
        raise TypeError(f"result must come from pairwise, got {result!r:.60}")
    pyplot = import_extra("matplotlib.pyplot", "plot")
    if ax is None:
        ax = pyplot.subplots(layout="constrained")[1]
    colours = pyplot.get_cmap("viridis_r").with_extremes(under="white", bad="0.85")
    shown = np.where(result.qvalue > alpha, -1, result.effect_size)
    image = ax.imshow(shown, cmap=colours, vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label=f"effect size, where q ≤ {alpha}")
    for axis, names, turn in ((ax.yaxis, result.columns_x, 0), (ax.xaxis, result.columns_y, 90)):
        if len(names) <= MAX_NAMED_COLUMNS:
            size = min(10, 250 / len(names))
            short = [name if len(name) <= 30 else f"{name[:29]}…" for name in names]
            axis.set_ticks(range(len(names)), short, parse_math=False, rotation=turn, size=size)
    return ax
