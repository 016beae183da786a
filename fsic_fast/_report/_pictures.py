"""A finding's profile as the marks of a small picture, which the template writes as SVG."""

import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fsic_fast._data._columns import Categories
from fsic_fast._data._each_column import Entry
from fsic_fast._data._gaps import GAP, MISSING
from fsic_fast._data._text import shortened
from fsic_fast._data._weights import weighted_quantiles
from fsic_fast._general._findings._findings import Findings
from fsic_fast._general._findings._histogram import as_date
from fsic_fast._general._findings._profile import Profile
from fsic_fast._general._results._sentences import number_text, span_text
from fsic_fast._report._words import counted
from fsic_fast._typing import Flags, Floats, Indices

# A number with this many ranges goes across, as in a plot. Fewer are easier to read by name.
MIN_CURVE = 5
# A picture has at most this many rows, and colours for that many labels of y.
MAX_ROWS, MAX_COLOURS = 12, 5
# The characters of a row's name, and of a label in the legend.
ROW_NAME, LEGEND = 21, 30
BAND = 0.1, 0.9
# A value on a smaller share of the rows gets a faint dot, and no band or line.
RARE_SHARE = 0.01


class Row(NamedTuple):
    """One range or label of x. Its marks are shares of the axis of y, from 0 to 1."""

    name: str
    hint: str
    # The mean, and what the given columns predict.
    dot: float | None = None
    ring: float | None = None
    is_rare: bool = False
    # Each has its start, its end and its colour: a band, or the shares of y's labels.
    bars: tuple[tuple[float, float, str], ...] = ()


@dataclass
class Picture:
    x: str
    caption: str
    rows: list[Row] = field(default_factory=list)
    # The texts under the two ends of the axis.
    ends: tuple[str, str] = ("0%", "100%")
    legend: list[tuple[str, str]] = field(default_factory=list)
    # Of a curve: some values of x, each with its place, counted in ranges.
    ticks: list[tuple[float, str]] = field(default_factory=list)


def profile_picture(found: Findings | None, x: Entry, y: Floats, weights: Floats) -> Picture | None:
    """Draw y for each range or label of x. The columns give the band of a number."""
    if not (found and (profile := found.profile)):
        return None
    places = _shown_places(profile)
    picture = Picture(profile.x.name, "")
    two = profile.y.two_labels
    if profile.labels is not None and not two:
        _draw_shares(picture, profile, places)
    elif profile.labels is not None:
        picture.caption = f"The share of {shortened(two[1], ROW_NAME)} in {profile.y.name}"
        _draw_means(picture, profile, places, profile.labels.index(two[1]), None)
    else:
        is_flag = np.isin(y[y == y], (0, 1)).all()
        bands = None
        if not (is_flag or found.setting.lag):
            bands = np.array([_band(y, weights, _rows_in(x, profile, own)) for own in places])
        picture.caption = f"The mean of {profile.y.name}" + ", and its middle 80%" * (
            bands is not None
        )
        _draw_means(picture, profile, places, 0, bands)
    if n_left := len(profile.rows) - len(places):
        picture.caption += f"; it leaves out {counted(n_left, 'rarer label')} of {profile.x.name}"
    return picture


def _shown_places(profile: Profile) -> Indices:
    """Labels with no order go by their mean. The rarest are left out, unless a sentence may name
    them as the highest or the lowest."""
    if profile.x.is_ordered and len(profile.rows) <= 2 * MAX_ROWS:
        return np.arange(len(profile.rows))
    claims, two = profile.rows.copy(), profile.y.two_labels
    if profile.labels and not two:
        leading = int((profile.rows @ profile.values).argmax())
    else:
        leading = profile.labels.index(two[1]) if profile.labels else 0
        claims[list(profile.extremes(leading))] = np.inf
    places = np.sort(np.argsort(-claims, kind="stable")[:MAX_ROWS])
    if profile.x.is_ordered:
        return places
    return np.asarray(places[np.argsort(-profile.values[places, leading], kind="stable")])


def _rows_in(x: Entry, profile: Profile, place: int) -> Flags:
    if isinstance(x, Categories):
        wanted = set(profile.span(place))
        return np.asarray(
            np.array([*(own in wanted for own in x.levels), MISSING in wanted])[x.codes]
        )
    assert not isinstance(x, str)
    low, high = profile.x.extremes[place]
    return np.asarray(np.isnan(x) if low == GAP else (low <= x) & (x <= high))


def _band(y: Floats, weights: Floats, rows: Flags) -> Floats:
    rows = rows & np.isfinite(y) & (weights > 0)
    if not rows.any():
        return np.full(2, np.nan)
    return np.asarray(
        np.quantile(weighted_quantiles(y[None, rows], weights[rows]), BAND, method="inverted_cdf")
    )


def _row(profile: Profile, place: int, figures: str) -> Row:
    span = profile.span(place)
    is_nameable = profile.x.is_nameable()[place]
    name = span_text(profile.x, span, 1) if is_nameable else span[0]
    if profile.x.is_date and len(name) > ROW_NAME:
        name = f"from {str(span[0])[:16].replace('T', ' ')}"
    whole = span_text(profile.x, span) if is_nameable else span[0]
    return Row(
        shortened(name, ROW_NAME),
        f"{shortened(whole, 60)}: {figures}, in {profile.rows[place]:,.0f} rows",
    )


def _draw_means(
    picture: Picture, profile: Profile, places: Indices, column: int, bands: Floats | None
) -> None:
    means = profile.values[places, column]
    expected = means * np.nan if profile.expected is None else profile.expected[places, column]
    is_rare = (profile.rows[places] < RARE_SHARE * profile.rows.sum()) & profile.x.is_ordered
    is_rare = (is_rare & ~profile.x.is_gap()[places]) | ~profile.is_named(column)[places]
    if bands is not None:
        bands[is_rare] = np.nan
    marks = np.concatenate([means, expected, np.ravel([] if bands is None else bands)])
    if not len(marks := marks[np.isfinite(marks)]):
        return
    low, high = float(marks.min()), float(marks.max())
    if bands is None and 0 <= low <= high <= 1:  # A share starts at 0, lest a hair look large.
        low = 0.0

    def mark(value: float) -> float | None:
        share = (value / 2 - low / 2) / (high / 2 - low / 2) if high > low else 0.5
        return share if np.isfinite(value) else None

    def spelled(value: float) -> str:
        if profile.labels is not None:
            return f"{value:.{0 if high > 0.2 else 1}%}"
        return (_date_text if profile.y.is_date else number_text)(float(value), high - low)

    picture.ends = spelled(low), spelled(high)
    if profile.x.levels is None and len(places) >= MIN_CURVE and not profile.x.is_gap().any():
        picture.ticks = _ticks(profile)
    if profile.expected is not None:
        picture.caption += "; a ring is what the given columns predict"
    for number, place in enumerate(places):
        start, stop = (None, None) if bands is None else map(mark, bands[number])
        bars = () if start is None or stop is None else ((start, stop, "band"),)
        row = _row(profile, place, spelled(means[number]))._replace(is_rare=bool(is_rare[number]))
        picture.rows.append(
            row._replace(dot=mark(means[number]), ring=mark(expected[number]), bars=bars)
        )


def _ticks(profile: Profile) -> list[tuple[float, str]]:
    """The ranges are equally wide in the picture, so its middle is named beside its ends."""
    lows, highs = profile.x.extremes.T
    middle, is_one_value = len(lows) // 2, bool((lows == highs).all())
    places = (0.3, middle + 0.5, len(lows) - 0.3) if is_one_value else (0, middle, len(lows))
    values = [float(own) for own in (lows[0], lows[middle], highs[-1])]
    width = min(values[1] - values[0], values[2] - values[1])
    spell = _date_text if profile.x.is_date else number_text
    return [(place, spell(value, width)) for place, value in zip(places, values, strict=True)]


def _date_text(seconds: float, width: float) -> str:
    if not np.isfinite(seconds):
        return str(seconds)
    return str(as_date(seconds, 0))[: 10 if width > 2 * 86_400 else 16].replace("T", " ")


def _draw_shares(picture: Picture, profile: Profile, places: Indices) -> None:
    assert profile.labels
    shares, labels = profile.values[places], list(profile.labels)
    colours = [f"c{number}" for number in range(MAX_COLOURS)]
    if len(labels) > MAX_COLOURS and profile.y.is_ordered:
        runs = np.array_split(np.arange(len(labels)), MAX_COLOURS)
        shares = np.column_stack([shares[:, run].sum(axis=1) for run in runs])
        labels = [" to ".join(dict.fromkeys([labels[run[0]], labels[run[-1]]])) for run in runs]
    elif len(labels) > MAX_COLOURS:
        kept = np.argsort(-shares.sum(axis=0), kind="stable")[:MAX_COLOURS]
        shares = np.column_stack([shares[:, kept], 1 - shares[:, kept].sum(axis=1)])
        labels, colours = [*(labels[own] for own in kept), "all others"], [*colours, "rest"]
    picture.caption = f"The shares of the labels of {profile.y.name}"
    picture.legend = [
        (shortened(label, LEGEND), colour) for label, colour in zip(labels, colours, strict=False)
    ]
    for place, own in zip(places, shares, strict=True):
        ends = np.append(0, own.cumsum()).tolist()
        bars = tuple(
            (start, stop, colour)
            for (start, stop), colour in zip(itertools.pairwise(ends), colours, strict=False)
            if stop > start + 1e-3
        )
        figures = f"{own.max():.0%} {shortened(labels[own.argmax()], LEGEND)}"
        picture.rows.append(_row(profile, place, figures)._replace(bars=bars))
