"""How places and locations read when printed."""

import math
from typing import Any

import numpy as np

from fsic_fast._data._text import shortened
from fsic_fast._published._results._places import Place


def place_line(place: Place) -> str:
    observed, expected = place["observed"], place["expected"]
    x, y = (" and ".join(_condition(*item) for item in place[side].items()) for side in "xy")
    is_estimate = place["n_counted"] < place["n_rows"]
    # Show as many digits as tell the two counts apart.
    seen, due = next(
        shown
        for digits in range(2, 18)
        if len(set(shown := [_count(c, digits, is_estimate) for c in (observed, expected)])) == 2
    )
    if is_estimate:
        seen = f"about {seen}" if observed else "none in the sample"
    kind = "More" if observed > expected else "Fewer"
    return f"  {kind} rows than expected where {x}, with {y}: {seen} against {due}"


def counted_line(place: Place, n_rows: int, n_omitted: int) -> str:
    """Say which of the `n_rows` a place's counts are of."""
    rows = "complete rows" if n_omitted else "rows"
    if place["n_rows"] < n_rows:
        return f"  Counted in the first {place['n_rows']:,} {rows} of the stream."
    if place["n_counted"] < n_rows:
        return f"  Estimated from a sample of {place['n_counted']:,} of the {n_rows:,} {rows}."
    return f"  Counted in all {n_rows:,} {rows}."


def point_words(point: dict[str, Any], names: list[str], all_points: list[dict[str, Any]]) -> str:
    values = [
        f"{shortened(name)}={_rounded(point[name], [p[name] for p in all_points])}"
        for name in names
    ]
    return ", ".join(values + ["..."] * (len(point) > len(names)))


def _count(count: float, digits: int, is_estimate: bool) -> str:
    if not count:
        return "none"
    decimals = digits - 1 - math.floor(math.log10(count))
    shown = round(count, decimals if is_estimate else max(decimals, 0))
    return f"{shown:,.{max(decimals, 0) if shown % 1 else 0}f}"


def _condition(name: str, limits: dict[str, Any]) -> str:
    name = shortened(name)
    shown = {sign: _exact(limit) for sign, limit in limits.items()}
    if len(shown) == 2:
        return f"{shown['>=']} <= {name} < {shown['<']}"
    ((sign, limit),) = shown.items()
    return f"{name}={limit}" if sign == "==" else f"{name} {sign} {limit}"


def _exact(value: object) -> str:
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, unit="auto"))
    return str(value).removesuffix(".0") if isinstance(value, float) else shortened(value)


def _rounded(value: object, peers: list[Any]) -> str:
    """Show enough digits to tell a number from its peers, such as latitudes in one town."""
    if not isinstance(value, float):
        return shortened(value)
    spread = max(peers) - min(peers)
    extra = int(math.log10(abs(value) / spread)) if abs(value) > spread > 0 else 0
    return (
        np.format_float_positional(value, 3 + extra, fractional=False, trim="-")
        if 1e-4 < abs(value) < 1e15
        else f"{value:.{3 + extra}g}"
    )
