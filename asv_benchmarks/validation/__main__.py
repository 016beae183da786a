"""Measure sizes and powers. A size over its limit is bold, and fails the command."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from . import answers, designs, pairs, tails
from .problems import (
    HELD_OUT,
    NULLS,
    OTHER_KINDS,
    REAL_DATA,
    SMALL_AND_LARGE,
    Source,
    available_real,
)
from .procedures import COMPARED, PROCEDURES
from .tables import LEVELS, format_size, markdown, write_table
from .trials import measure

TABLES = ("power", "kinds", "general", "size", "tail", "pairwise", "answers", "rows", "given")
SAMPLE_SIZES = (50, 200, 1000, 10_000)
POWER_PROBLEMS = (
    *[("Sin 4", 4000), ("Sin 6", 4000), ("Sin 10", 4000)],
    *[("GSign 4", 1000), ("GSign 5", 4000), ("GSign 6", 4000)],
    *[("songs", 500), ("songs", 250), ("images", 100), ("images", 2000)],
    *[("linear", 1000), ("spread", 1000), ("one in 20", 1000), ("dense", 1000)],
    *[("interaction", 2000), ("blob", 4000), ("circle", 200)],
)


def size_table(procedure: str, options: argparse.Namespace) -> str:
    names = [*NULLS, *available_real(options.data)]
    grid = [[(procedure, Source(name, n, True, options.data)) for n in options.n] for name in names]
    pvalues = measure([cell for row in grid for cell in row], options.trials, options.seed)
    rows = [
        [name, *(" / ".join(format_size(pvalues[cell], a) for a in LEVELS) for cell in row)]
        for name, row in zip(names, grid, strict=True)
    ]
    return markdown([f"{options.trials:,} trials", *(f"n = {n:,}" for n in options.n)], rows)


def power_table(
    problems: Sequence[tuple[str, int]], procedures: list[str], options: argparse.Namespace
) -> str:
    real = available_real(options.data) if any(name in REAL_DATA for name, _ in problems) else []
    sources = [
        Source(name, n, False, options.data)
        for name, n in problems
        if name in real or name not in REAL_DATA
    ]
    pvalues = measure(
        [(test, source) for source in sources for test in procedures], options.trials, options.seed
    )
    rows = []
    for source in sources:
        alpha = 0.01 if source.name in REAL_DATA else 0.05
        powers = [f"{np.mean(pvalues[test, source] <= alpha):.2f}" for test in procedures]
        rows.append([source.name, f"{source.n:,}", *powers])
    return markdown([f"{options.trials:,} trials", "n", *procedures], rows)


def tables(options: argparse.Namespace) -> Iterator[tuple[str, str]]:
    if "power" in options.tables:
        yield "power", power_table(POWER_PROBLEMS, options.tests or COMPARED[:3], options)
    if "kinds" in options.tables:
        problems = [(name, n) for name, (n, _) in OTHER_KINDS.items()]
        yield "kinds", power_table(problems, options.tests or COMPARED, options)
    if "general" in options.tables:
        for name, group in (("small and large", SMALL_AND_LARGE), ("held out", HELD_OUT)):
            problems = [(problem, n) for problem, (n, _) in group.items()]
            yield name, power_table(problems, options.tests or COMPARED[:1], options)
    if "tail" in options.tables:
        yield "far tail", tails.table(options.tail_trials, options.seed)
    if "pairwise" in options.tables:
        yield "pairwise size", pairs.size_table(options.seed)
        yield "pairwise power", pairs.power_table(options.seed)
    if "answers" in options.tables:
        yield "coverage", answers.coverage_table(options.trials, options.seed)
        yield "patterns", answers.pattern_table(options.trials, options.seed)
    if "rows" in options.tables:
        yield from designs.row_tables(options.trials, options.seed)
    if "given" in options.tables:
        yield from designs.given_tables(options.trials, options.seed)
    if "size" in options.tables:
        for procedure in options.tests or PROCEDURES:
            yield f"size {procedure}", size_table(procedure, options)


def main() -> int:
    parser = argparse.ArgumentParser(prog="make validate ARGS=...", description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--tests", nargs="+", choices=PROCEDURES)
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--tail-trials", type=int, default=10**6)
    parser.add_argument("--n", nargs="+", type=int, default=SAMPLE_SIZES, help="of the size tables")
    parser.add_argument("--seed", type=int, default=2017, help="use another one while tuning")
    parser.add_argument("--data", type=Path, help="the folder of the songs and the images")
    parser.add_argument("--write", action="store_true", help="update docs/validation.md")
    options = parser.parse_args()

    failed = False
    for name, table in tables(options):
        print(f"{name}\n{table}\n", flush=True)
        failed |= "**" in table
        if options.write:
            write_table(name, table)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
