"""The picture of a screen."""

from typing import TYPE_CHECKING

import numpy as np

from fsic_fast._data._extras import import_extra
from fsic_fast._general._results._pairwise import PairwiseResult
from fsic_fast._typing import Floats
from fsic_fast.plot._ticks import tick_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

MAX_NAMED_COLUMNS = 60
# Font sizes in points, and the room that "0.00" takes in units of its size.
SMALLEST_FONT, LARGEST_FONT = 5, 10
NUMBER_WIDTH, NUMBER_HEIGHT = 2.5, 1.2


def matrix(result: PairwiseResult, *, alpha: float = 0.05, ax: "Axes | None" = None) -> "Axes":
    """Draw the effect sizes of `pairwise`.

    Pairs with a q-value above `alpha` are white, and untested ones grey. Up to 60 columns
    a side are named, and coloured cells show their numbers if they have room.

    Parameters
    ----------
    result : PairwiseResult
    alpha : float
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> from fsic_fast import pairwise, plot
    >>> table = np.random.default_rng(0).standard_normal((500, 3)).cumsum(axis=1)
    >>> plot.matrix(pairwise(table)).figure.savefig("pairs.png")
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
            short = list(map(tick_text, names))
            axis.set_ticks(range(len(names)), short, parse_math=False, rotation=turn, size=size)
    _print_numbers(ax, image, shown)
    return ax


def _print_numbers(ax: "Axes", image: "AxesImage", values: Floats) -> None:
    # The cells have no size until the labels and the colour bar have taken their room.
    ax.figure.figure.draw_without_rendering()
    width, height = np.divide(ax.bbox.size, values.shape[::-1]) * 72 / ax.figure.dpi
    size = min(LARGEST_FONT, width / NUMBER_WIDTH, height / NUMBER_HEIGHT)
    if size < SMALLEST_FONT:
        return
    # Black and white have equal contrast with a colour whose luminance is 0.18.
    is_light = image.to_rgba(values)[..., :3] ** 2.2 @ (0.2126, 0.7152, 0.0722) > 0.18
    for row, column in np.argwhere(values >= 0):
        text, ink = f"{values[row, column]:.2f}", "black" if is_light[row, column] else "white"
        ax.text(column, row, text, color=ink, size=size, ha="center", va="center", in_layout=False)
