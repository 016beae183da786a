"""Rerun the six-method comparison of Jitkrittum, Szabó and Gretton (2017), and draw it."""

import argparse
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from .problems import REAL_DATA, Source, available_real
from .procedures import AS_PUBLISHED
from .trials import in_parallel, pvalues

SYNTHETIC_ROWS = 4000
NOTABLE_GAP = 0.15
COLUMNS = ["problem", "method", "x", "value"]


@dataclass(frozen=True)
class Panel:
    problem: str
    is_null: bool
    axis: str
    values: tuple[int, ...]
    published_as: str

    @property
    def alpha(self) -> float:
        return 0.01 if self.problem in REAL_DATA else 0.05

    def source(self, value: int, folder: Path | None) -> Source:
        if self.problem in REAL_DATA:
            # The authors' code standardises real data, and leaves synthetic data as drawn.
            return Source(self.problem, value, self.is_null, folder, standardised=True)
        return Source(f"{self.problem} {value}", SYNTHETIC_ROWS, self.is_null)


PANELS = [
    Panel("SG", True, "columns", (50, 150, 250), "SG"),
    Panel("songs", True, "n", (500, 1000, 2000), "MSD_H0"),
    Panel("images", True, "n", (100, 500, 2000), "Video_H0"),
    Panel("Sin", False, "frequency", (1, 2, 3, 4, 5, 6), "Sin"),
    Panel("GSign", False, "columns", (1, 2, 3, 4, 5, 6), "GSign"),
    Panel("songs", False, "n", (500, 1000, 2000), "MSD"),
    Panel("images", False, "n", (100, 500, 2000), "Video"),
]


def run(panels: list[Panel], options: argparse.Namespace) -> pd.DataFrame:
    points = [
        (panel, method, value)
        for panel in panels
        for method in AS_PUBLISHED
        for value in (
            panel.values[:: len(panel.values) // 2 + 1] if options.quick else panel.values
        )
    ]
    cells = [(method, panel.source(value, options.data)) for panel, method, value in points]
    trials = options.trials or (10 if options.quick else 300)
    found = in_parallel(
        partial(pvalues, trials=trials, seed=options.seed), *zip(*cells, strict=True)
    )
    rates = [
        (panel.published_as, method, value, np.mean(cell <= panel.alpha))
        for (panel, method, value), cell in zip(points, found, strict=True)
    ]
    return pd.DataFrame(rates, columns=COLUMNS)


def draw(panels: list[Panel], ours: pd.DataFrame, published: pd.DataFrame) -> Figure:
    n_rows = 1 + len(panels) // 4
    n_columns = 4 if n_rows > 1 else len(panels) + 1
    figure = Figure(figsize=(3.75 * n_columns, 3.5 * n_rows), layout="constrained")
    places = iter(figure.subplots(n_rows, n_columns).flat)
    legend = next(places)
    for panel in panels:
        ax = next(places)
        for colour, method in enumerate(AS_PUBLISHED):
            for table, style in ((published, ":"), (ours, "o-")):
                curve = table[(table.problem == panel.published_as) & (table.method == method)]
                ax.plot(curve.x, curve.value, style, color=f"C{colour}", markersize=4)
        kind = "type-I error" if panel.is_null else "power"
        stand_in = "\n(Corel5k; the paper has video)" if panel.problem == "images" else ""
        ax.set(title=f"{panel.problem}: {kind}, α = {panel.alpha}{stand_in}", xlabel=panel.axis)
        ax.set_ylim(0, max(4 * panel.alpha, ax.get_ylim()[1]) if panel.is_null else 1.03)
        if panel.is_null:
            ax.axhline(panel.alpha, color="black", linewidth=0.8)
    handles = [Line2D([], [], color=f"C{i}", label=name) for i, name in enumerate(AS_PUBLISHED)]
    handles += [Line2D([], [], color="black", marker="o", label="fsic_fast")]
    handles += [Line2D([], [], color="black", linestyle=":", label="published")]
    legend.legend(handles=handles, loc="center", frameon=False)
    for ax in (legend, *places):
        ax.set_axis_off()
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="make compare ARGS=...", description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of the data and of paper_results.csv")
    parser.add_argument("--quick", action="store_true", help="10 trials at two points a panel")
    parser.add_argument("--problems", nargs="+", choices=sorted({p.problem for p in PANELS}))
    parser.add_argument("--trials", type=int, help="300 by default")
    parser.add_argument("--seed", type=int, default=2017)
    parser.add_argument("--output", type=Path, default=Path("build/comparison.png"))
    options = parser.parse_args()

    real = available_real(options.data)
    panels = [panel for panel in PANELS if panel.problem in real or panel.problem not in REAL_DATA]
    panels = [panel for panel in panels if panel.problem in (options.problems or [panel.problem])]
    if not panels:
        parser.error("those problems need --data")
    published = pd.DataFrame(columns=COLUMNS)
    if options.data and (options.data / "paper_results.csv").is_file():
        published = pd.read_csv(options.data / "paper_results.csv", usecols=COLUMNS)
    else:
        print("no published curves: --data names no folder with paper_results.csv")
    ours = run(panels, options)
    options.output.parent.mkdir(exist_ok=True)
    draw(panels, ours, published).savefig(options.output, dpi=90)

    print(ours.pivot(index=["problem", "x"], columns="method", values="value").round(3))
    both = ours.merge(published, on=["problem", "method", "x"], suffixes=("", "_published"))
    both = both[~both.problem.str.startswith("Video")]  # our images are other data
    far = both[(both.value - both.value_published).abs() > NOTABLE_GAP]
    print(f"\n{len(far)} cells are over {NOTABLE_GAP} from the published ones")
    if len(far):
        print(far.round(2).to_string(index=False))


if __name__ == "__main__":
    main()
