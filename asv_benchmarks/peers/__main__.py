"""Time the engine and every contender, measure their power, and draw both."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ..benchmarks.common import best_times
from ..benchmarks.engine import SHAPES, Engine
from ..benchmarks.limits import against_limits
from ..validation.problems import PROBLEMS
from ..validation.tables import markdown
from .contenders import CONTENDERS, OURS

SIZES = (250, 500, 1000, 2000, 4000, 16_000, 64_000, 256_000, 1_000_000)
POWER_PROBLEMS = ("linear", "spread", "Sin 4")
# A contender gets no more rows once a call takes this many seconds.
LONGEST_TIMED, LONGEST_REPEATED = 0.4, 0.07
MOST_REPEATED_ROWS = 16_000

Curves = dict[str, list[tuple[float, float]]]


def draw_sample(problem: str, n: int, trial: int) -> list[np.ndarray]:
    rng = np.random.default_rng([2017, n, trial])
    return [np.ascontiguousarray(side).reshape(n, 1) for side in PROBLEMS[problem](n, rng)]


def engine_table() -> str:
    rows = []
    for shape in SHAPES:
        engine = Engine()
        engine.setup(shape)
        limits = against_limits(engine.test, engine.x, engine.y, len(engine.locations))
        rows.append(
            [
                shape,
                f"{len(engine.x):,}",
                f"{engine.track_speedup_over_numpy(shape):.1f}×",
                f"{limits.multiply_adds_per_second / 1e9:.0f} G/s",
                f"{limits.bytes_per_second / 1e9:.1f} GB/s",
                f"{limits.share:.0%} of {limits.binding}",
            ]
        )
    return markdown(["Columns", "Rows", "Against NumPy", "FMA peak", "Read", "Binding limit"], rows)


def time_curves() -> Curves:
    """At each n the contenders take turns, after one call each to warm up."""
    curves: Curves = {name: [] for name in CONTENDERS}
    for n in tqdm(SIZES, "timing", disable=None):
        names = [
            name for name, curve in curves.items() if not curve or curve[-1][1] < LONGEST_TIMED
        ]
        sample = draw_sample("Gaussian, 1+1", n, 0)
        times = best_times(*(partial(CONTENDERS[name], *sample) for name in names), rounds=3)
        for name, seconds in zip(names, times, strict=True):
            curves[name].append((n, seconds))
    return curves


def power_curve(
    test: Callable[..., float], problem: str, times: list[tuple[float, float]], n_trials: int
) -> list[tuple[float, float]]:
    curve: list[tuple[float, float]] = []
    for n, seconds in times:
        if seconds > LONGEST_REPEATED or n > MOST_REPEATED_ROWS or (curve and curve[-1][1] > 0.98):
            break
        # Timed again here, since a test that permutes works harder on dependent rows.
        samples, start = (
            [draw_sample(problem, n, trial) for trial in range(n_trials)],
            time.perf_counter(),
        )
        power = float(np.mean([test(*sample) <= 0.05 for sample in samples]))
        curve.append(((time.perf_counter() - start) / n_trials, power))
    return curve


def draw(ax: Axes, curves: Curves, **settings: object) -> None:
    for index, (name, curve) in enumerate(curves.items()):
        style = "o-" if name in OURS else "s--"
        colour = f"C{index}" if index < 10 else "black"
        ax.plot(*np.reshape(curve, (-1, 2)).T, style, color=colour, label=name, markersize=3.5)
    ax.set(xscale="log", **settings)
    ax.grid(alpha=0.3)


def main() -> None:
    parser = argparse.ArgumentParser(prog="make peers ARGS=...", description=__doc__)
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--output", type=Path, default=Path("docs"), help="the figures' folder")
    options = parser.parse_args()

    print(engine_table(), end="\n\n")
    times = time_curves()
    shown = (1000, 4000, 1_000_000)
    rows = [
        [name, *(f"{1e3 * dict(curve)[n]:.3g}" if n in dict(curve) else "" for n in shown)]
        for name, curve in times.items()
    ]
    print(markdown(["Milliseconds", *(f"n = {n:,}" for n in shown)], rows), flush=True)
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    draw(figure.subplots(), times, yscale="log", xlabel="rows", ylabel="seconds for one test")
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(options.output / "time.png", dpi=90)

    figure = Figure(figsize=(14, 4.2), layout="constrained")
    for ax, problem in zip(figure.subplots(1, 3, sharey=True), POWER_PROBLEMS, strict=True):
        curves = {
            name: power_curve(test, problem, times[name], options.trials)
            for name, test in tqdm(CONTENDERS.items(), problem, disable=None)
        }
        draw(ax, curves, title=problem, xlabel="seconds for one test, as the rows grow")
    figure.axes[0].set_ylabel("power at α = 0.05")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(options.output / "power.png", dpi=90)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
