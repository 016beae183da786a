"""The pictures of docs/validation.md."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .figures import LEVELS
from .summary import sizes_by_kind

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
OURS, OTHER, GREY = "#D55E00", "#0072B2", "#888888"


def _rows(ax: Axes, names: list[str], label: str) -> None:
    ax.set_yticks(range(len(names)), names)
    ax.set(ylim=(len(names) - 0.4, -0.6), xlabel=label)
    ax.grid(axis="y", alpha=0.2)


def sizes(figures: pd.DataFrame) -> Figure:
    figure, kinds = Figure(figsize=(9, 4.8), layout="constrained"), sizes_by_kind(figures)
    ax, rng = figure.subplots(), np.random.default_rng(0)
    for place, own in enumerate(kinds.values()):
        heights = place + rng.uniform(-0.25, 0.25, len(own))
        ax.scatter(own.value, heights, s=12, color=OURS, alpha=0.55, linewidths=0)
    ax.axvline(LEVELS[0], color="black", linewidth=1)
    ax.set_xscale("symlog", linthresh=0.15, linscale=3)
    ticks = [0, 0.05, 0.1, 0.15, 0.5, 1]
    ax.set_xticks(ticks, map("{:g}".format, ticks))
    _rows(ax, list(kinds), "share of true nulls rejected at α = 0.05; each dot is one problem")
    return figure


def real_tables(figures: pd.DataFrame) -> Figure:
    own = figures.query("table == 'real tables, held out'")
    table = own.pivot_table("value", ["test", "problem"], "quantity")
    figure = Figure(figsize=(9, 5), layout="constrained")
    (left, right), places = figure.subplots(1, 2, sharey=True), np.arange(len(table))
    left.scatter(table["size as independent rows"], places, color=GREY, label='rows="independent"')
    left.scatter(table["size"], places, color=OURS, label="no options")
    left.axvline(LEVELS[0], color="black", linewidth=1)
    right.barh(places, table["power"], 0.6, color=OURS)
    names = [f"{kind}: {name}" for kind, name in table.index]
    _rows(left, names, "false findings at α = 0.05")
    right.set(xlabel="planted links found, with no options", xlim=(0, 1))
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def powers(figures: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(10, 5), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    table = figures.query("table == 'power'").pivot_table("value", ["problem", "n"], "test")
    styles = {"nfsic-random": (GREY, "x"), "nfsic": (OTHER, "s"), "independence_test": (OURS, "o")}
    for test, (colour, marker) in styles.items():
        left.scatter(table[test], range(len(table)), color=colour, marker=marker, label=test)
    _rows(left, [f"{problem}, {n:,} rows" for problem, n in table.index], "power")
    figure.legend(loc="outside upper left", ncols=3, frameon=False)
    means = figures.query("table == 'power, held out'").groupby("test").value.mean()
    means = means.sort_values(ascending=False)
    colours = [OURS if test == "independence_test" else GREY for test in means.index]
    right.bar_label(right.barh(range(len(means)), means, color=colours), fmt="%.2f", padding=3)
    _rows(right, list(means.index), "mean power, held-out problems")
    right.set_xlim(0, 1.2 * means.max())
    return figure


PICTURES = {"sizes.png": sizes, "real-tables.png": real_tables, "powers.png": powers}
