"""The picture of `independence_test`: observed over expected rows, and y's profile."""

import itertools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fsic_fast._data._extras import import_extra
from fsic_fast._data._gaps import MISSING
from fsic_fast._data._schema import OTHER
from fsic_fast._data._text import shortened
from fsic_fast._general._findings._findings import Findings
from fsic_fast._general._findings._histogram import BinnedColumn, Histogram
from fsic_fast._general._findings._pattern import Shape
from fsic_fast._general._findings._profile import Profile
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._results._sentences import span_text, value_text
from fsic_fast._typing import Floats
from fsic_fast.plot._profile import LARGEST_COORDINATE, draw_profile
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


def dependence(result: DependenceResult, ax: "Axes | None" = None) -> "Axes":
    """Draw y's profile over x, and for numbers also where the rows gather.

    Labels of y are stacked shares. A numeric y has a line of means, over cells that show how many
    rows they hold, over how many independence would put there. Red is more, blue is fewer, and grey
    cells have too few rows to tell. Their axes are in the data's units, but spaced by rank, so that
    long tails do not squeeze the picture; rows can be drawn over it as they are. With `given`, the
    profile stands beside what the given columns predict. It shows the most telling pair of columns,
    or for an interaction the combinations of several.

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
    profile = _profile_to_draw(found)
    if not (found.kept.n_counted or profile):
        raise ValueError(
            "this result holds no counts to draw: it, or its accumulator, is from an earlier "
            "release; run the test again"
        )
    pyplot = import_extra("matplotlib.pyplot", "plot")
    if ax is None:
        ax = pyplot.subplots(layout="constrained")[1]
    if profile and (profile.labels or profile.expected is not None or found.gaps):
        draw_profile(profile, ax)
    else:
        histogram = _cells_to_draw(found, profile)
        _draw_cells(histogram, found.setting.has_residuals, ax)
        if profile:
            _draw_means(profile, histogram, ax)
    title = f"Effect size {result.effect_size:.2f}: {result.kind}"
    title += ", beside what is expected" * bool(result._found and result._found.setting.controls)
    ax.set_title(title if result.kind else result._verdict(), fontsize=10)
    return ax


def _is_joint(found: Findings) -> bool:
    return bool((own := found.pattern) and not own.is_pair and own.shape in JOINT_SHAPES)


def _profile_to_draw(found: Findings) -> Profile | None:
    """Return None where the pattern is not that of two columns' own levels."""
    if found.kept.n_counted and (_is_joint(found) or found.setting.innovations):
        return None
    profile = found.profile
    # y's mean would not show where y is missing.
    if profile and profile.missing is not None and found.gaps and found.gaps.axis == 1:
        return (
            profile._replace(labels=(MISSING,), values=profile.missing[:, None])
            if found.gaps.are_main
            else profile
        )
    return profile


def _draw_means(profile: Profile, histogram: Histogram, ax: "Axes") -> None:
    x, y = histogram.columns
    if not _is_measured((y,)):
        return
    if _is_measured((x,)):
        lows, highs = (_coordinates(x, own) for own in profile.x.extremes.T)
        # The middle of a range, on the axis's scale of ranks.
        scale = ax.xaxis.get_transform()
        places = scale.inverted().transform((scale.transform(lows) + scale.transform(highs)) / 2)
        means = profile.values[:, 0]
    else:
        is_within = [
            (profile.x.extremes[:, 0] >= low) & (profile.x.extremes[:, 1] <= high)
            for low, high in x.extremes
        ]
        weights = np.array(is_within) * profile.rows
        places = np.flatnonzero(weights.any(axis=1) & x.is_nameable())
        with np.errstate(all="ignore"):
            means = weights[places] @ profile.values[:, 0] / weights[places].sum(axis=1)
    style = "-o" if x.is_ordered else "o"
    ax.plot(
        places,
        _coordinates(y, means),
        style,
        color="k",
        mfc="w",
        ms=5,
        label="mean",
        scalex=False,
        scaley=False,
    )
    ax.legend(fontsize=8, loc="upper left")


def _draw_cells(histogram: Histogram, has_residuals: bool, ax: "Axes") -> None:
    pyplot = import_extra("matplotlib.pyplot", "plot")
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
        _dress(axis, columns, has_residuals)


def _cells_to_draw(found: Findings, profile: Profile | None) -> Histogram:
    histogram = found.histogram.leading(MAX_COLUMNS if _is_joint(found) else 1)
    steps = int(np.clip(math.sqrt(histogram.n_counted / ROWS_PER_CELL), 2, MAX_STEPS))
    sizes: list[int] = []
    for columns in (histogram.columns[: histogram.n_x], histogram.columns[histogram.n_x :]):
        if len(columns) == 1:
            sizes.append(steps if columns[0].is_ordered else MAX_LABELS)
        else:
            sizes += [int(MAX_COMBINATIONS ** (1 / len(columns)) + 0.5)] * len(columns)
    histogram = histogram.merged(histogram.even_mergers(sizes))
    if not profile or profile.x.has_direction:
        return histogram
    # Labels with no order stand by their mean, and the pooled ones last.
    x, means = (
        histogram.columns[0],
        dict(zip(profile.x.extremes[:, 0], profile.values[:, 0], strict=True)),
    )
    order = np.lexsort(([means.get(code, 0) for code in x.extremes[:, 0]], ~x.is_nameable()))
    return histogram.merged([order.argsort(), np.arange(histogram.counts.shape[1])])


def _is_measured(columns: tuple[BinnedColumn, ...]) -> bool:
    first = columns[0]
    is_finite = np.isfinite(first.extremes).all() and not first.is_gap().any()
    return len(columns) == 1 and first.levels is None and bool(is_finite)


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
