"""The picture of NFSIC's witness function."""

from typing import TYPE_CHECKING

import numpy as np

from fsic_fast._data._extras import import_extra
from fsic_fast._data._outliers import half_offsets
from fsic_fast._data._pair import as_pair
from fsic_fast._data._schema import OTHER, Schema
from fsic_fast._data._text import shortened
from fsic_fast._published._results._nfsic import NFSICResult
from fsic_fast._published._results._witness_map import Axis, column_codes, witness_map
from fsic_fast._typing import Data, Floats
from fsic_fast.plot._ticks import tick_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_DRAWN_ROWS = 3000
GRID_POINTS = 120
MAX_TICKS = 10


def witness(
    x: Data,
    y: Data,
    result: NFSICResult,
    *,
    x_column: int | str | None = None,
    y_column: int | str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw where x and y are dependent, over one column of each.

    The colour is the witness function of these two columns alone, as a z-score: red where
    their rows are commoner than independence predicts, blue where they are rarer. Dependence
    that shows only with a third column leaves it pale. Dots are rows, and numbered markers
    are the locations in the order of ``result.where()``; their z-scores are of all columns,
    and may have another sign than the colour beneath. The map uses all rows, training
    rows too, so it describes and does not test. Rows with missing values are left out.

    Parameters
    ----------
    x, y : array_like or frame
        The data that was tested.
    result : NFSICResult
    x_column, y_column : int or str, optional
        A column's name or position. By default, the one that mattered most.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from fsic_fast import datasets, nfsic, plot
    >>> x, y = datasets.make_sin(2000, rng=0)
    >>> plot.witness(x, y, nfsic(x, y, rng=0)).figure.savefig("witness.png")
    """
    if not isinstance(result, NFSICResult):
        raise TypeError(f"result must come from nfsic, got {result!r:.60}")
    pyplot = import_extra("matplotlib.pyplot", "plot")
    locations, rng = result.locations, np.random.default_rng(0)
    pair = as_pair(x, y, "omit", locations._schemas)
    rows = pair.draw_rows(MAX_DRAWN_ROWS, rng)
    indices = (
        _find_column(locations._schemas[0], "x", x_column, result.importance_x),
        _find_column(locations._schemas[1], "y", y_column, result.importance_y),
    )
    samples = column_codes(pair, indices, rows)
    v, w = (
        schema.codes_of(points)[result._strongest_first(), index]
        for schema, points, index in zip(
            locations._schemas, locations._points, indices, strict=True
        )
    )
    across = Axis.covering(locations._schemas[0], indices[0], _bulk(samples[0]), v[0], GRID_POINTS)
    up = Axis.covering(locations._schemas[1], indices[1], _bulk(samples[1]), w[0], GRID_POINTS)
    zscores = witness_map(pair, across, up)

    if ax is None:
        ax = pyplot.subplots(layout="constrained")[1]
    ax.set_title(result._verdict(), fontsize=10)
    # Noise has patterns too, so the map fades unless the test rejected. A few extreme cells
    # must not wash out the others.
    limit = (1 if result.pvalue <= 0.05 else 4) * max(5.0, np.quantile(np.abs(zscores), 0.98))
    mesh = ax.pcolormesh(
        across.edges, up.edges, zscores.T, cmap="RdBu_r", vmin=-limit, vmax=limit, rasterized=True
    )
    ax.figure.colorbar(mesh, ax=ax, extend="both", label="rarer ← rows, as a z-score → commoner")
    dots = _placed(across, samples[0], rng), _placed(up, samples[1], rng)
    ax.scatter(*dots, s=3, c="0.15", alpha=0.3, linewidths=0)
    _mark_locations(ax, _placed(across, v), _placed(up, w))
    _label_axes(ax, (across, up))
    return ax


def _bulk(codes: Floats) -> Floats:
    """Leave out the values so far away that the usual ones would share a cell or two."""
    offsets, usual = half_offsets(codes)
    return codes[np.abs(offsets) / GRID_POINTS <= usual]


def _placed(axis: Axis, codes: Floats, jitter: np.random.Generator | None = None) -> Floats:
    """Keep what lies outside the picture near enough that its pixels do not overflow."""
    low, high = axis.edges[[0, -1]]
    room = GRID_POINTS * float(high - low)
    return np.clip(axis.position(codes, jitter), float(low) - room, float(high) + room)


def _find_column(
    schema: Schema, side: str, column: int | str | None, importance: dict[str, float]
) -> int:
    labels = schema.source_labels(side)
    if column is None:
        column = next(iter(importance), 0)
    elif schema.subset and isinstance(column, int | np.integer):
        column = f"{side}[{column}]"
    if isinstance(column, str) and column in labels:
        return labels.index(column)
    if isinstance(column, int | np.integer) and -len(labels) <= column < len(labels):
        return int(column) % len(labels)
    raise ValueError(f"{side}_column={column!r} is not among the columns {list(labels)!r:.200}")


def _mark_locations(ax: "Axes", across: Floats, up: Floats) -> None:
    badge = {"boxstyle": "circle,pad=0.2", "facecolor": "white", "alpha": 0.85, "linewidth": 0.7}
    # The strongest is drawn last, on top.
    for rank in reversed(range(len(across))):
        place = float(across[rank]), float(up[rank])
        ax.annotate(str(rank + 1), place, ha="center", va="center", fontsize=7, bbox=badge)


def _label_axes(ax: "Axes", axes: tuple[Axis, Axis]) -> None:
    ax.set(xlim=axes[0].edges[[0, -1]], ylim=axes[1].edges[[0, -1]])
    for side, drawn, axis in zip("xy", (ax.xaxis, ax.yaxis), axes, strict=True):
        schema, index = axis.schema, axis.index
        # Names are the user's text: dollar signs must not start a formula.
        drawn.set_label_text(shortened(schema.source_labels(side)[index]), parse_math=False)
        turn = 90 if side == "x" else 0
        if index in schema.levels:
            levels = [*map(tick_text, schema.levels[index]), OTHER][: len(axis.values)]
            size = min(10, 250 / len(levels))
            drawn.set_ticks(range(len(levels)), levels, parse_math=False, rotation=turn, size=size)
        elif index in schema.dates:
            ticks = np.linspace(*drawn.get_view_interval(), 5)
            unit = "D" if np.ptp(ticks) > 10 * 86_400 else "s"
            drawn.set_ticks(ticks, ticks.astype("M8[s]").astype(f"M8[{unit}]"), rotation=turn)
        elif 0 < len(axis.values) <= MAX_TICKS:
            drawn.set_ticks(axis.values)
