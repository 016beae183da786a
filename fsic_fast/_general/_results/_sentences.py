"""A test's findings as two sentences."""

import math
from typing import Any

import numpy as np

from fsic_fast._data._text import joined, listed, shortened
from fsic_fast._general._findings._findings import Findings, Setting
from fsic_fast._general._findings._histogram import BinnedColumn
from fsic_fast._general._findings._pattern import Shape

SHOWN_LABELS = 6
_OF_A_PAIR = {
    Shape.RISING: "{y} rises with {x}",
    Shape.FALLING: "{y} falls as {x} rises",
    Shape.BEND: "{y} goes one way with {x}, and then back",
    Shape.WAVE: "the values of {y} shift back and forth as {x} rises",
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
    elif shape in _OF_A_PAIR:
        where = ": " + _OF_A_PAIR[shape].format(x=x, y=y)
    else:
        where = f", in {x} and {y}"
    doubt = f" Both may be far off: {blind_spot}." if blind_spot else ""
    opening = _opening(found.setting, x, y)
    return f"{opening} effect size is {size}, and the main pattern is {shape}{where}.{doubt}"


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
        f"{'about ' * is_estimate}{observed:,} row{'s' * (observed != 1)}; independence would give "
        f"{expected:,.{int(expected < 100)}f}{f' (both estimated from {sample})' * is_estimate}."
    )


def span_text(column: BinnedColumn, span: tuple[Any, ...], digits: int = 4) -> str:
    if column.levels is None:
        ends = (value_text(value, span[1] - span[0], digits) for value in span)
        has_times = column.is_date and any(value != value.astype("M8[D]") for value in span)
        return " to ".join(dict.fromkeys(ends)) + " UTC" * has_times
    if column.is_ordered and len(span) > 2:
        return f"{shortened(span[0])} to {shortened(span[-1])}"
    if len(span) > SHOWN_LABELS:
        return listed([*span[: SHOWN_LABELS - 1], f"{len(span) - SHOWN_LABELS + 1} others"], "or")
    return listed(list(span), "or")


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
