"""Time the engine and every contender, and draw the figures of docs/performance.md."""

import argparse
from functools import partial
from itertools import product
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_info, threadpool_limits

from ..benchmarks.engine import SHAPES, Engine
from ..benchmarks.limits import against_limits
from ..validation.summary import markdown
from ..validation.trials import in_parallel
from .contenders import CONTENDERS
from .measures import efforts, rows_for_power, time_curves
from .pictures import power_figure, time_figure

# The first three shaped `independence_test`, and the others did not.
POWER_PROBLEMS = ("linear", "spread", "Sin 4", "hinge", "annulus", "largest of eight")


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
    header = ["Columns", "Rows", "Against NumPy", "FMA peak", "Read", "Binding limit"]
    return markdown(pd.DataFrame(rows, columns=header))


def main() -> None:
    parser = argparse.ArgumentParser(prog="make peers ARGS=...", description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--output", type=Path, default=Path("docs"), help="the figures' folder")
    options = parser.parse_args()

    for pool in threadpool_info():
        if pool["user_api"] == "blas":
            print(Path(pool["filepath"]).name, "runs the kernel", pool.get("architecture"))
    print(engine_table(), end="\n\n")

    curves = time_curves()
    print((1e3 * pd.DataFrame(curves)).to_markdown(floatfmt=".3g"), end="\n\n", flush=True)
    time_figure(curves).savefig(options.output / "time.png", dpi=90)

    # Nothing is timed while the powers are measured, so that may use all cores.
    cases = list(product(CONTENDERS, POWER_PROBLEMS))
    found = in_parallel(partial(rows_for_power, trials=options.trials), *zip(*cases, strict=True))
    rows = dict(zip(cases, found, strict=True))
    problems = {
        problem: efforts(problem, {name: rows[name, problem] for name in CONTENDERS})
        for problem in POWER_PROBLEMS
    }
    print(
        pd.concat(
            {name: pd.DataFrame(each.values(), each) for name, each in problems.items()}
        ).to_string()
    )
    power_figure(problems).savefig(options.output / "power.png", dpi=90)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
