"""The two figures of docs/performance.md."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter

from .contenders import CORRELATIONS, OURS
from .measures import POWER, Effort

PLAIN_NUMBERS = StrMethodFormatter("{x:,.7g}")


def _colour(name: str) -> str:
    """From Okabe and Ito's palette, which colour-blind readers can tell apart."""
    return "#D55E00" if name in OURS else "#0072B2" if name in CORRELATIONS else "#666666"


def time_figure(curves: dict[str, dict[int, float]]) -> Figure:
    """`independence_test` beside the correlations, and beside the other general tests."""
    figure = Figure(figsize=(11, 4.6), layout="constrained")
    axes = figure.subplots(1, 2, sharex=True, sharey=True)
    ours, *others = curves
    for ax, is_correlation in zip(axes, (True, False), strict=True):
        names = [name for name in others if (name in CORRELATIONS) == is_correlation]
        ax.set_prop_cycle(
            color=["#D55E00", "#0072B2", "#009E73", "#CC79A7", "#56B4E9", "#E69F00", "black"],
            marker=list("os^vDPx"),
        )
        for name in (ours, *names):
            rows, seconds = np.transpose(list(curves[name].items()))
            width = 3 if name == ours else 1.2
            ax.loglog(rows, 1e3 * seconds, linewidth=width, markersize=4, label=name)
        ax.set(title="Correlations" if is_correlation else "General tests", xlabel="rows")
        ax.yaxis.set_major_formatter(PLAIN_NUMBERS)
        ax.grid(alpha=0.3)
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=3, fontsize=9)
    axes[0].set_ylabel("milliseconds for one test")
    return figure


def power_figure(problems: dict[str, dict[str, Effort]]) -> Figure:
    figure = Figure(figsize=(11, 6.5), layout="constrained")
    axes = figure.subplots(2, len(problems) // 2, sharex=True, sharey=True)
    for ax, (problem, efforts) in zip(axes.flat, problems.items(), strict=True):
        for place, (name, effort) in enumerate(efforts.items()):
            if effort.has_power:
                bar = ax.barh(place, 1e3 * effort.seconds, color=_colour(name))
                ax.bar_label(bar, [f"{effort.n:,} rows"], padding=3, fontsize=8)
            else:
                words = f"not reached by {effort.n:,} rows"
                ax.text(0.035, place, words, va="center", fontsize=8, style="italic")
        ax.set(title=problem, xscale="log", xlim=(0.03, 20_000), ylim=(len(efforts) - 0.4, -0.6))
        ax.set_yticks(range(len(efforts)), list(efforts))
        ax.set_xticks([0.1, 1, 10, 100, 1000])
        ax.xaxis.set(major_formatter=PLAIN_NUMBERS, minor_locator=NullLocator())
    figure.supxlabel(f"milliseconds for one test, with the fewest rows that give {POWER:.0%} power")
    return figure
