"""Measure sizes, powers and coverages. A cell that fails is measured again on new samples."""

import argparse
import re
import sys
from functools import partial
from pathlib import Path

import pandas as pd

from . import (
    answers,
    as_they_come,
    cliffs,
    designs,
    drift,
    pairs,
    pictures,
    real_controls,
    real_tables,
    screens,
    selection,
    single,
    summary,
    tails,
    weights,
)
from .figures import DATA_FILE, KEY, merged, run
from .trials import in_parallel

REPORTED_SEED = 2017


def write(figures: pd.DataFrame) -> None:
    figures.sort_values(KEY, kind="stable").to_csv(DATA_FILE, index=False, float_format="%.4g")
    figures, page = pd.read_csv(DATA_FILE), summary.PAGE.read_text(encoding="utf-8")
    summary.PAGE.write_text(summary.filled(page, figures), encoding="utf-8")
    for name, draw in pictures.PICTURES.items():
        draw(figures).savefig(DATA_FILE.with_name(name), dpi=90)


def main() -> int:
    parser = argparse.ArgumentParser(prog="make validate ARGS=...", description=__doc__)
    parser.add_argument(
        "--only",
        default="",
        help="a regular expression, sought in each cell's table/test/problem/n",
    )
    parser.add_argument("--trials", type=int, help="in place of each cell's own number")
    parser.add_argument(
        "--seed", type=int, default=REPORTED_SEED, help="use another one while tuning"
    )
    parser.add_argument("--data", type=Path, help="the folder of the songs and the images")
    parser.add_argument(
        "--write", action="store_true", help="update docs/validation.csv, its page and its pictures"
    )
    options = parser.parse_args()
    if options.write and (options.trials or options.seed != REPORTED_SEED):
        parser.error("--write reports the cells' own trials and seed; drop --trials and --seed")

    groups = (
        single.cells(options.data),
        *(
            m.cells()
            for m in (
                tails,
                pairs,
                screens,
                answers,
                designs,
                cliffs,
                as_they_come,
                real_tables,
                real_controls,
                weights,
                drift,
                selection,
            )
        ),
    )
    cells = [
        cell._replace(trials=options.trials or cell.trials)
        for group in groups
        for cell in group
        if re.search(options.only, "/".join(map(str, cell[: len(KEY)])))
    ]
    if not cells:
        parser.error(f"no cell matches {options.only!r}; {DATA_FILE.name} lists them")
    rows = []
    for cell, found in zip(cells, in_parallel(partial(run, seed=options.seed), cells), strict=True):
        rows += found
        print(
            *cell[: len(KEY)], " ".join(f"{row['value']:.3g}" for row in found), sep="/", flush=True
        )
    figures = pd.DataFrame(rows)
    print(f"\n{figures.retrial.count()} of {len(figures)} figures were measured again")
    print(summary.markdown(summary.failures(figures)))
    if options.write:
        write(merged(figures) if options.only else figures)
    return int(figures.fails_twice.any())


if __name__ == "__main__":
    sys.exit(main())
