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
from fsic_fast._general._results._sentences import span_text, value_text
from fsic_fast._typing import Flags, Floats, Indices

# In pixels: the picture's width, the room for the names of the rows, and the height of a row.
WIDTH, MARGIN, RIGHT, STEP = 330, 124, 12, 14
# A picture has at most this many rows, and colours for that many labels of y.
MAX_ROWS, MAX_COLOURS = 12, 5
# The characters of a row's name, and of a label in the legend.
ROW_NAME, LEGEND = 21, 30
BAND = 0.1, 0.9


class Row(NamedTuple):
    """One range or label of x. Its marks are places across the picture."""

    name: str
    hint: str
    # The mean, and what the given columns predict.
    dot: float | None = None
    ring: float | None = None
    # Each has its start, its width and its colour: a band, or the shares of y's labels.
    bars: tuple[tuple[float, float, str], ...] = ()


@dataclass
class Picture:
    x: str
    caption: str
    rows: list[Row] = field(default_factory=list)
    # The texts under the two ends of the axis.
    ends: tuple[str, str] = ("0%", "100%")
    legend: list[tuple[str, str]] = field(default_factory=list)
    is_joined: bool = False
    width, margin, right, step = WIDTH, MARGIN, RIGHT, STEP


def profile_picture(found: Findings | None, x: Entry, y: Floats, weights: Floats) -> Picture | None:
    """Draw y by x, with a row for each range or label. The columns give the band of a number."""
    if not (found and (profile := found.profile)):
        return None
    places = _shown_places(profile)
    picture = Picture(profile.x.name, "", is_joined=profile.x.is_ordered)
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
        picture.caption += f"; {n_left:,} rarer labels of {profile.x.name} are left out"
    return picture


def _shown_places(profile: Profile) -> Indices:
    """Labels with no order go by their mean. The rarest are left out."""
    if profile.x.is_ordered and len(profile.rows) <= 2 * MAX_ROWS:
        return np.arange(len(profile.rows))
    places = np.sort(np.argsort(-profile.rows, kind="stable")[:MAX_ROWS])
    if profile.x.is_ordered:
        return places
    leading = int((profile.rows @ np.nan_to_num(profile.values)).argmax())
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
    marks = np.concatenate([means, expected, np.ravel([] if bands is None else bands)])
    if not len(marks := marks[np.isfinite(marks)]):
        return
    low, high = float(marks.min()), float(marks.max())
    if bands is None and 0 <= low <= high <= 1:  # A share starts at 0, lest a hair look large.
        low = 0.0

    def across(value: float) -> float | None:
        share = (value / 2 - low / 2) / (high / 2 - low / 2) if high > low else 0.5
        return round(MARGIN + share * (WIDTH - MARGIN - RIGHT), 1) if np.isfinite(value) else None

    def spelled(value: float) -> str:
        if profile.labels is not None:
            return f"{value:.{0 if high > 0.2 else 1}%}"
        if profile.y.is_date and np.isfinite(value):
            return str(as_date(value, 0))[: 10 if high - low > 2 * 86_400 else 19].replace("T", " ")
        return value_text(float(value), high - low, 3)

    picture.ends = spelled(low), spelled(high)
    if profile.expected is not None:
        picture.caption += "; a ring is what the given columns predict"
    for number, place in enumerate(places):
        start, stop = (None, None) if bands is None else map(across, bands[number])
        bars = () if start is None or stop is None else ((start, round(stop - start, 1), "band"),)
        row = _row(profile, place, spelled(means[number]))
        picture.rows.append(
            row._replace(dot=across(means[number]), ring=across(expected[number]), bars=bars)
        )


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
    picture.caption, picture.is_joined = f"The shares of the labels of {profile.y.name}", False
    picture.legend = [
        (shortened(label, LEGEND), colour) for label, colour in zip(labels, colours, strict=False)
    ]
    for place, own in zip(places, shares, strict=True):
        ends = np.round(MARGIN + np.append(0, own.cumsum()) * (WIDTH - MARGIN - RIGHT), 1).tolist()
        bars = tuple(
            (start, round(stop - start, 1), colour)
            for (start, stop), colour in zip(itertools.pairwise(ends), colours, strict=False)
            if stop > start
        )
        figures = f"{own.max():.0%} {shortened(labels[own.argmax()], LEGEND)}"
        picture.rows.append(_row(profile, place, figures)._replace(bars=bars))
