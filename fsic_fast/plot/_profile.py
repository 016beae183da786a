"""Draws y by range or label of x, as `DependenceResult.profile` lists it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fsic_fast._data._extras import import_extra
from fsic_fast._data._schema import OTHER
from fsic_fast._data._text import shortened
from fsic_fast._general._findings._profile import Profile
from fsic_fast._general._results._sentences import span_text
from fsic_fast._typing import Floats, Indices
from fsic_fast.plot._ticks import tick_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Only the commonest labels of x are drawn, and those of y, of which the rest share one colour.
MAX_BARS, MAX_COLOURS = 40, 9
# Larger values are drawn here, as the sums that place cells and ticks would overflow.
LARGEST_COORDINATE = np.finfo(float).max / 16
EXPECTED = "expected from what is given"


def draw_profile(profile: Profile, ax: "Axes") -> None:
    """A mean is a point, and the shares of several labels are stacked bars."""
    names, values, expected = _drawn_values(profile)
    shown = np.sort(np.argsort(-profile.rows, kind="stable")[:MAX_BARS])
    if not profile.x.has_direction:
        shown = shown[np.argsort(values[shown, 0], kind="stable")]
    values, expected = values[shown], None if expected is None else expected[shown]
    if len(names) > 1:
        _draw_shares(ax, names, values, expected)
    else:
        _draw_means(ax, profile, shown, values[:, 0], expected)
    ax.set_ylabel(
        names[0] if len(names) == 1 else f"shares of {shortened(profile.y.name)}", parse_math=False
    )
    _mark_ranges(ax, profile, shown)


def _drawn_values(profile: Profile) -> tuple[list[str], Floats, Floats | None]:
    """Return a name for each column of figures, the figures, and those that were expected."""
    name, labels = shortened(profile.y.name), profile.labels
    if labels is None:
        return [f"mean of {name}"], profile.values, profile.expected
    if len(labels) == 1:
        return [f"share of {shortened(labels[0])} in {name}"], profile.values, profile.expected
    if two := profile.y.two_labels:
        names, members = (
            [f"share of {shortened(two[1])} in {name}"],
            np.equal(labels, two[1])[:, None],
        )
    else:
        kept = np.argsort(-profile.rows @ profile.values, kind="stable")[:MAX_COLOURS]
        kept = np.sort(kept) if profile.y.is_ordered else kept
        places = np.full(len(labels), len(kept))
        places[kept] = np.arange(len(kept))
        members = np.eye(places.max() + 1)[places]
        names = [*(labels[own] for own in kept), OTHER][: len(members.T)]
    expected = None if profile.expected is None else profile.expected @ members
    return names, profile.values @ members, expected


def _draw_means(
    ax: "Axes", profile: Profile, shown: Indices, means: Floats, expected: Floats | None
) -> None:
    def placed(values: Floats) -> Any:
        values = values.clip(-LARGEST_COORDINATE, LARGEST_COORDINATE)
        return values.astype("M8[s]") if profile.y.is_date else values

    # A line joins only ranges that follow one another, and so stops before the gaps.
    is_joined = ~profile.x.is_gap()[shown] & profile.x.is_ordered
    steps = np.arange(len(shown))
    lines = [(means, "C0", "o", "observed")]
    lines += [] if expected is None else [(expected[:, 0], "C1", "x", EXPECTED)]
    for values, colour, marker, label in lines:
        ax.plot(steps, placed(values), marker, color=colour, label=label)
        ax.plot(steps[is_joined], placed(values)[is_joined], color=colour)
    ax.grid(color="0.92")
    if expected is not None:
        ax.legend(fontsize=8)


def _draw_shares(ax: "Axes", names: list[str], shares: Floats, expected: Floats | None) -> None:
    steps, bars = np.arange(len(shares)), []
    colours: Any = [f"C{place}" for place in range(len(names))]
    for own, top, colour in zip(shares.T, shares.cumsum(axis=1).T, colours, strict=True):
        bars.append(ax.bar(steps, own, 0.8 if expected is None else 0.6, top - own, color=colour))
    names = list(map(tick_text, names))
    if expected is not None:
        expected = expected.clip(0, 1)
        for own, top, colour in zip(expected.T, expected.cumsum(axis=1).T, colours, strict=True):
            ax.bar(steps + 0.42, own, 0.16, top - own, color=colour, alpha=0.5)
        patch = import_extra("matplotlib.patches", "plot").Patch(color="0.75")
        bars, names = [patch, *bars], ["thin bars: expected", *names]
    legend = ax.legend(bars[::-1], names[::-1], loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)
    for text in legend.get_texts():
        text.set_parse_math(False)
    ax.set_ylim(0, 1)


def _mark_ranges(ax: "Axes", profile: Profile, shown: Indices) -> None:
    spans = (profile.span(place) for place in shown.tolist())
    texts = [
        f"{tick_text(span_text(profile.x, span, digits=2))} ({rows:,.0f})"
        for span, rows in zip(spans, profile.rows[shown], strict=True)
    ]
    # Names are the user's text: dollar signs must not start a formula.
    style: dict[str, Any] = {"parse_math": False, "size": min(9, 250 / len(texts))}
    if sum(len(text) + 2 for text in texts) > 60:
        style |= {
            "rotation": 45 if len(texts) < 20 else 90,
            "ha": "right",
            "va": "center",
            "rotation_mode": "anchor",
        }
    ax.set_xticks(range(len(texts)), texts, **style)
    ax.set_xlim(-0.6, len(texts) - 0.4)
    of = f"; the {len(shown)} commonest of {len(profile.rows):,}" * (len(shown) < len(profile.rows))
    ax.set_xlabel(f"{shortened(profile.x.name)} (rows in brackets{of})", parse_math=False)
