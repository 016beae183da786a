"""A test's findings as sentences."""

import math
from typing import Any

import numpy as np

from fsic_fast._data._gaps import MISSING
from fsic_fast._data._text import joined, listed, shortened
from fsic_fast._general._findings._findings import Findings, Setting
from fsic_fast._general._findings._gaps import Gaps
from fsic_fast._general._findings._histogram import BinnedColumn
from fsic_fast._general._findings._pattern import MINOR_SHARE, Shape, faint_shape

SHOWN_LABELS = 6
_OF_A_PAIR = {
    Shape.BEND: "{y} goes one way with {x}, and then back",
    Shape.WAVE: "{y} shifts back and forth as {x} rises",
    Shape.SPREAD: "{y} varies more at some values of {x} than at others",
}


def strength_sentence(found: Findings, effect_size: float) -> str:
    low, high = found.interval(0.95)
    # Enough digits to tell the two ends apart.
    digits = min(max(2, math.ceil(-math.log10(max(high - low, 1e-9)))), 4)
    blind_spot = shortened(found.blind_spot or "")
    if blind_spot and not found.pattern:
        return f"Dependence may have been missed: {blind_spot}."
    if not found.pattern and high > 0.95:
        return "The rows are too few to rule out even a strong dependence."
    if not found.pattern:
        bound = f"{high:.{digits}f} (its 95% interval ends there)"
        return f"{_opening(found.setting, '', '')} effect size is probably under {bound}."
    size = f"{effect_size:.{digits}f} (95% interval {low:.{digits}f} to {high:.{digits}f})"
    x, y = (shortened(found.kept.columns[axis].name) for axis in (0, found.kept.n_x))
    shape = found.pattern.shape
    if not found.pattern.is_pair:
        names = [column.name for column in found.kept.columns]
        left, right = listed(names[: found.kept.n_x], "and"), listed(names[found.kept.n_x :], "and")
        where = f" over several columns, chiefly {left}, against {right}"
    elif words := pair_in_words(found, shape):
        where = f": {words}"
    else:
        where = f", in {x} and {y}"
    doubt = f" Both may be far off: {blind_spot}." if blind_spot else ""
    opening = _opening(found.setting, x, y)
    pattern = "no pattern is clear" if shape is Shape.UNCLEAR else f"the main pattern is {shape}"
    return f"{opening} effect size is {size}, and {pattern}{where}.{doubt}"


def pair_in_words(found: Findings, shape: Shape) -> str:
    x, y = found.kept.columns[0], found.kept.columns[found.kept.n_x]
    if shape is Shape.GAPS and found.gaps:
        return _gaps_in_words(found.gaps)
    if shape in (Shape.RISING, Shape.FALLING):
        return _trend_in_words(x, y, is_rising=shape is Shape.RISING)
    if shape is Shape.LABELS:
        return _levels_in_words(found)
    if shape in (Shape.BEND, Shape.WAVE) and y.two_labels:
        return _OF_A_PAIR[shape].format(x=shortened(x.name), y=_share_of(y))
    return _OF_A_PAIR.get(shape, "").format(x=shortened(x.name), y=shortened(y.name))


def _share_of(column: BinnedColumn) -> str:
    return f"the share of {shortened(column.two_labels[1])} in {shortened(column.name)}"


def _trend_in_words(x: BinnedColumn, y: BinnedColumn, *, is_rising: bool) -> str:
    subject, name = _share_of(y) if y.two_labels else shortened(y.name), shortened(x.name)
    if x.two_labels:
        low, high = map(shortened, x.two_labels)
        how = "higher" if is_rising else "lower"
        return f"{subject} is {how} where {name} is {high} than where it is {low}"
    return f"{subject} rises with {name}" if is_rising else f"{subject} falls as {name} rises"


def _gaps_in_words(gaps: Gaps) -> str:
    columns = gaps.flagged.histogram.columns
    name, other = shortened(columns[gaps.axis].name), columns[1 - gaps.axis]
    shape = faint_shape(gaps.flagged, Shape.UNCLEAR)
    if shape is Shape.UNCLEAR or other.two_labels or other.is_gap().any():
        return f"how often {name} is missing depends on {shortened(other.name)}"
    how = "more" if shape is Shape.RISING else "less"
    return f"{name} is missing {how} often as {shortened(other.name)} rises"


def _levels_in_words(found: Findings) -> str:
    """Name the labels of x with the highest and the lowest y, if they differ mainly in level."""
    profile = None if found.setting.has_residuals else found.profile
    if not profile or profile.x.is_ordered or not (profile.labels is None or profile.y.two_labels):
        return ""
    if not found.explained >= MINOR_SHARE * found.effect_size**2:
        return ""
    two = profile.y.two_labels
    column = profile.labels.index(two[1]) if profile.labels else 0
    if not (places := profile.extremes(column)):
        return ""
    values, is_named = profile.values[:, column], profile.is_named(column)
    width = float(values[places[0]] / 2 - values[places[1]] / 2)
    high, low = (
        f"{shortened(profile.span(own)[0])} ("
        + (f"{values[own]:.1%}" if two else number_text(profile.spelled(values[[own]]), width))
        + ")"
        for own in places
    )
    subject = _share_of(profile.y) if two else f"the mean of {shortened(profile.y.name)}"
    among, name = "among the commoner labels, " * (not is_named.all()), shortened(profile.x.name)
    return f"{among}{subject} is highest where {name} is {high}, and lowest where it is {low}"


def groups_sentence(found: Findings) -> str:
    x, y = found.kept.columns[0], found.kept.columns[found.kept.n_x]
    between, within = (
        _trend_in_words(x, y, is_rising=sign > 0) if sign else "no trend is clear"
        for sign in found.group_trends
    )
    return f"Compared between the groups, {between}; within them, {within}."


def _opening(setting: Setting, x: str, y: str) -> str:
    clauses = [f"given {listed(list(setting.controls), 'and')}"] if setting.controls else []
    clauses += [f"in the {setting.innovations}"] if setting.innovations else []
    clauses += [f"where {lag_text(x, y, setting.lag)}"] if setting.lag else []
    text = ", ".join([*clauses, "the"])
    return text[0].upper() + text[1:]


def lag_text(x: str, y: str, lag: int) -> str:
    first, second = (x, y) if lag > 0 else (y, x)
    return f"{first} leads {second} by {abs(lag)} row{'s' * (abs(lag) > 1)}"


def region_sentence(found: Findings) -> str:
    kept = found.kept
    sample = f"a sample of {kept.n_counted:,} rows"
    if not kept.n_counted:
        return "The file that it was saved in holds no counts, from which regions could be found."
    if not found.boxes:
        return f"No region stands out{f' in {sample}' * (kept.n_counted < kept.n_samples)}."
    region = found.regions()[0]
    conditions = [
        f"{shortened(column.name)} is {span_text(column, column.span(bins))}"
        for column, bins in zip(found.histogram.columns, found.boxes[0].bins, strict=True)
        if not bins.all()
    ]
    observed, expected = region["observed"], region["expected"]
    is_estimate = "estimated_from" in region
    return (
        f"Where {joined(conditions, 'and')}, there {'is' if observed == 1 else 'are'} "
        f"{'about ' * is_estimate}{observed:,} row{'s' * (observed != 1)}"
        f"{' by weight' * found.setting.is_weighted}; independence would give "
        f"{expected:,.{int(expected < 100)}f}{f' (both estimated from {sample})' * is_estimate}."
    )


def span_text(column: BinnedColumn, span: tuple[Any, ...], digits: int = 4) -> str:
    if column.levels is None and span[-1] is MISSING:
        return f"{span_text(column, span[:2], digits)} or missing" if span[1:] else "missing"
    if column.levels is None:
        ends = (value_text(value, span[1] - span[0], digits) for value in span)
        has_times = column.is_date and any(value != value.astype("M8[D]") for value in span)
        return " to ".join(dict.fromkeys(ends)) + " UTC" * has_times
    if column.is_ordered and len(span) > 2:
        return f"{shortened(span[0])} to {shortened(span[-1])}"
    return some_labels(list(span), "or")


def some_labels(labels: list[str], conjunction: str) -> str:
    if len(labels) > SHOWN_LABELS:
        labels = [*labels[: SHOWN_LABELS - 1], f"{len(labels) - SHOWN_LABELS + 1} others"]
    return listed(labels, conjunction)


def number_text(value: Any, width: float) -> str:
    """Three digits of the `width` that it lies in. Four digits may be a year, and get no comma."""
    text = value_text(value, width, 3)
    return f"{int(text):,}" if text.lstrip("-").isdigit() and abs(value) >= 10_000 else text


def value_text(value: Any, width: Any, digits: int = 4) -> str:
    """Spell a short number whole, and any other to some `digits` of the `width` that it bounds."""
    if isinstance(value, np.datetime64):
        return str(value).replace("T", " ")
    if value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    extra = int(math.log10(min(abs(value) / width, 1e17))) if abs(value) > width > 0 else 0
    rounded = float(f"{value:.{digits + extra}g}")
    is_whole = len(repr(value)) <= 2 * digits or math.isinf(rounded)
    return repr(value if is_whole else rounded).removesuffix(".0")
