"""The picture of `independence_test`: observed over expected rows."""

import itertools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fsic_fast._data._extras import import_extra
from fsic_fast._data._schema import OTHER
from fsic_fast._data._text import shortened
from fsic_fast._general._findings._findings import Findings
from fsic_fast._general._findings._histogram import BinnedColumn, Histogram
from fsic_fast._general._findings._pattern import Shape
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._results._sentences import span_text, value_text
from fsic_fast._typing import Floats
from fsic_fast.plot._ticks import tick_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

# A cell expects about this many rows, and an ordered column has this many cells at most.
ROWS_PER_CELL, MAX_STEPS = 10, 32
MAX_LABELS, MAX_TICKS = 40, 8
# No pair of columns shows these, if they span several.
JOINT_SHAPES = (Shape.INTERACTION, Shape.CLUSTER, Shape.GAP)
# A side of those shows up to this many columns, with this many cells in all.
MAX_COLUMNS, MAX_COMBINATIONS = 4, 16
# The colours span at least what this many standard errors of chance give, and at most this ratio.
CHANCE_ERRORS, LARGEST_RATIO = 5, 8
# A cell in which fewer rows than this are both seen and expected says nothing.
MIN_SHOWN = 3
# Larger values are drawn here, as the sums that place cells and ticks would overflow.
LARGEST_COORDINATE = np.finfo(float).max / 16


def dependence(result: DependenceResult, ax: "Axes | None" = None) -> "Axes":
    """Draw how many rows each cell holds, over how many independence would put there.

    Red is more, blue is fewer, and grey cells have too few rows to tell. The axes are in the
    data's units, but spaced by rank, so that long tails do not squeeze the picture; rows can be
    drawn over it as they are. It shows the most telling pair of columns, or for an interaction
    the combinations of several.

    Parameters
    ----------
    result : DependenceResult
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> from fsic_fast import independence_test, plot
    >>> x, noise = np.random.default_rng(0).standard_normal((2, 5000))
    >>> plot.dependence(independence_test(x, x**2 + noise)).get_xlabel()
    'x'
    """
    if not isinstance(result, DependenceResult):
        raise TypeError(f"result must come from independence_test, got {result!r:.60}")
    found = result._require_findings()
    if not found.kept.n_counted:
        raise ValueError(
            "this result holds no counts to draw: both sides are discrete and were adjusted, or "
            "its accumulator was saved in an old format"
        )
    pyplot = import_extra("matplotlib.pyplot", "plot")
    histogram = _cells_to_draw(found)
    sides = histogram.columns[: histogram.n_x], histogram.columns[histogram.n_x :]
    observed = histogram.table
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / observed.sum()
    is_shown = np.maximum(observed, expected) >= MIN_SHOWN
    ratios = np.ma.masked_array(observed / np.maximum(expected, 1e-9), ~is_shown)
    ratios = np.ma.maximum(ratios, 1 / LARGEST_RATIO**2)  # 0 has no logarithm

    # Cells weigh by their rows, so that a few small ones do not set the scale.
    spread = 2.5 * math.sqrt(np.average(np.log(ratios).filled(0) ** 2, weights=expected))
    chance = CHANCE_ERRORS / math.sqrt(expected.mean())
    limit = min(math.exp(max(spread, chance)), LARGEST_RATIO)

    if ax is None:
        ax = pyplot.subplots(layout="constrained")[1]
    mesh = ax.pcolormesh(
        *map(_edges, sides),
        ratios.T,
        cmap=pyplot.get_cmap("RdBu_r").with_extremes(bad="0.8"),
        norm=import_extra("matplotlib.colors", "plot").LogNorm(1 / limit, limit),
    )
    is_sample = histogram.n_counted < histogram.n_samples
    label = "observed / expected rows" + f", in a sample of {histogram.n_counted:,}" * is_sample
    bar = ax.figure.colorbar(mesh, ax=ax, label=label, extend="both")
    ticks = limit ** np.linspace(-1, 1, 5)
    digits = max(1, math.ceil(-math.log10(ticks[1] - ticks[0]) + 0.3))
    bar.set_ticks(ticks.tolist(), labels=[f"{tick:.{digits}f}" for tick in ticks])
    bar.minorticks_off()
    for axis, columns in zip((ax.xaxis, ax.yaxis), sides, strict=True):
        _dress(axis, columns, found.setting.has_residuals)
    title = f"Effect size {result.effect_size:.2f}: {result.kind}"
    ax.set_title(title if result.kind else result._verdict(), fontsize=10)
    return ax


def _cells_to_draw(found: Findings) -> Histogram:
    pattern = found.pattern
    is_joint = pattern and not pattern.is_pair and pattern.shape in JOINT_SHAPES
    histogram = found.histogram.leading(MAX_COLUMNS if is_joint else 1)
    steps = int(np.clip(math.sqrt(histogram.n_counted / ROWS_PER_CELL), 2, MAX_STEPS))
    sizes: list[int] = []
    for columns in (histogram.columns[: histogram.n_x], histogram.columns[histogram.n_x :]):
        if len(columns) == 1:
            sizes.append(steps if columns[0].is_ordered else MAX_LABELS)
        else:
            sizes += [int(MAX_COMBINATIONS ** (1 / len(columns)) + 0.5)] * len(columns)
    return histogram.merged(histogram.even_mergers(sizes))


def _is_measured(columns: tuple[BinnedColumn, ...]) -> bool:
    first = columns[0]
    return len(columns) == 1 and first.levels is None and bool(np.isfinite(first.extremes).all())


def _drawable(values: Floats) -> Floats:
    return np.clip(values, -LARGEST_COORDINATE, LARGEST_COORDINATE)


def _coordinates(column: BinnedColumn, values: Floats) -> Floats:
    if not column.is_date:
        return _drawable(values)
    dates = import_extra("matplotlib.dates", "plot")
    return np.asarray(dates.date2num(np.datetime64(0, "s")) + values / 86_400)


def _edges(columns: tuple[BinnedColumn, ...]) -> Floats:
    """Labels and combinations stand at 0, 1, 2, ... Numbers and dates stand at their values."""
    if not _is_measured(columns):
        return np.arange(math.prod(len(column.extremes) for column in columns) + 1) - 0.5
    lows, highs = _drawable(columns[0].extremes).T
    inner = lows[1:] / 2 + highs[:-1] / 2
    # A single value stands in the middle of its cell.
    first, last = 2 * lows[0] - inner[:1], 2 * highs[-1] - inner[-1:]
    first = first if lows[0] == highs[0] else lows[:1]
    last = last if lows[-1] == highs[-1] else highs[-1:]
    edges = np.concatenate([first, inner, last])
    return _coordinates(columns[0], edges) if columns[0].is_date else edges


def _dress(axis: "Axis", columns: tuple[BinnedColumn, ...], has_residuals: bool) -> None:
    edges, name = _edges(columns), "x" if axis is axis.axes.xaxis else "y"
    if _is_measured(columns):
        steps = np.arange(len(edges), dtype=float)
        functions = (lambda v: np.interp(v, edges, steps), lambda s: np.interp(s, steps, edges))
        getattr(axis.axes, f"set_{name}scale")("function", functions=functions)
        if columns[0].is_date:
            axis.axis_date()
        places, texts = _value_ticks(columns[0])
    else:
        names = itertools.product(*map(_bin_names, columns))
        places, texts = edges[:-1] + 0.5, [", ".join(parts) for parts in names]
    # Names are the user's text: dollar signs must not start a formula.
    style: dict[str, Any] = {"parse_math": False, "size": min(9, 250 / len(texts))}
    if name == "x" and sum(len(text) + 2 for text in texts) > 60:
        style["rotation"] = 90
    axis.set_ticks(places, texts, **style)
    notes = [" (percentile of residual)" * (has_residuals and c.is_ordered) for c in columns]
    title = ", ".join(shortened(c.name) + note for c, note in zip(columns, notes, strict=True))
    axis.set_label_text(title, parse_math=False)
    getattr(axis.axes, f"set_{name}lim")(edges[0], edges[-1])


def _value_ticks(column: BinnedColumn) -> tuple[Floats, list[str]]:
    """Mark values of the data, at evenly spaced cells."""
    lows, highs = column.extremes.T
    cells = np.arange(0, len(lows), math.ceil(len(lows) / MAX_TICKS))
    values = lows[cells] if lows[-1] == highs[-1] else np.append(lows[cells], highs[-1])
    if len(values) > len(cells) and len(lows) - cells[-1] < cells[min(1, len(cells) - 1)]:
        values = np.delete(values, -2)  # too near the last
    if column.is_date:
        unit = "D" if np.diff(values).min(initial=np.inf) >= 86_400 else "s"
        dates = values.astype("M8[s]").astype(f"M8[{unit}]")
        return _coordinates(column, values), [value_text(date, None) for date in dates]
    places = _coordinates(column, values)
    width = float(np.median(np.diff(places))) if len(values) > 1 else 0
    return places, [value_text(value, width, digits=2) for value in values.tolist()]


def _bin_names(column: BinnedColumn) -> list[str]:
    names = (
        span_text(column, column.span(slice(index, index + 1)), digits=2) if is_nameable else OTHER
        for index, is_nameable in enumerate(column.is_nameable())
    )
    return list(map(tick_text, names))
