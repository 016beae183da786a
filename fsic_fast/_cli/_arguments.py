"""The commands and their flags."""

import argparse
from argparse import ArgumentParser, BooleanOptionalAction, RawDescriptionHelpFormatter
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fsic_fast._cli._writing import WRITERS

DETECT_EXAMPLES = """\
  fsic-fast detect visits.csv --x dose age --y response --groups patient --nan-policy omit
  fsic-fast detect table.parquet --x price --y sales --plot where.png
  fsic-fast detect monthly.csv --x rain --y crop --time-series --max-lag 3 --period 12
"""
TEST_EXAMPLES = """\
  fsic-fast test survey.csv --x age income --y score --nan-policy omit
  fsic-fast test parquet_folder --x price --y sales --seed 1 --json --plot where.png
"""
SCREEN_EXAMPLES = """\
  fsic-fast screen survey.csv --target score
  fsic-fast screen table.parquet --output pairs.csv
  fsic-fast screen genes.parquet --top 1000 --output pairs.csv
"""
REPORT_EXAMPLES = """\
  fsic-fast report customers.csv --output page.html --target churned
"""
COMPARE_EXAMPLES = """\
  fsic-fast compare january.csv february.csv
  fsic-fast compare train.parquet today.parquet --fail-on-change --min-effect 0.1
"""
FORMATS = (
    "CSV, JSON, JSON Lines, Excel, Stata, SPSS, SAS, Parquet (also a folder), Feather, Arrow or "
    ".npy; also compressed or zipped"
)
STYLE: dict[str, Any] = {"formatter_class": RawDescriptionHelpFormatter, "allow_abbrev": False}
# The uses of a flag that takes a list add up.
LIST: dict[str, Any] = {"nargs": "+", "action": "extend"}


class _Once(argparse.Action):
    """Store a flag's value. argparse's own action would let a second use replace it in silence."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        earlier = vars(namespace).setdefault("used_flags", {}).setdefault(self.dest, value)
        if earlier != value:
            parser.error(f"{flag} takes one value, but got {str(earlier)!r} and {str(value)!r}")
        setattr(namespace, self.dest, value)


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="fsic-fast",
        description="Test whether columns of a file are dependent.",
        epilog=f"examples:\n{REPORT_EXAMPLES}{DETECT_EXAMPLES}{TEST_EXAMPLES}{SCREEN_EXAMPLES}"
        + COMPARE_EXAMPLES,
        **STYLE,
    )
    parser.add_argument("--version", action="version", version=f"fsic-fast {version('fsic_fast')}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(
        name: str, purpose: str, usage: str, files: Sequence[str] = ("file",)
    ) -> ArgumentParser:
        usage = f"examples:\n{usage}"
        added = commands.add_parser(name, help=purpose, description=purpose, epilog=usage, **STYLE)
        added.register("action", None, _Once)
        for file in files:
            added.add_argument(file, help=FORMATS)
        _add_file_flags(added)
        return added

    report = command("report", "write a page on what is related to what", REPORT_EXAMPLES)
    report.add_argument("--output", type=Path, required=True, metavar="PAGE.html")
    report.add_argument("--target", metavar="COLUMN", help="open with what explains this column")
    report.add_argument("--columns", **LIST, metavar="COLUMN", help="test only these")
    detect = command("detect", "tell whether two sets of columns are dependent", DETECT_EXAMPLES)
    test = command("test", "run NFSIC, which also tells where they are dependent", TEST_EXAMPLES)
    for each in (detect, test):
        each.add_argument("--x", **LIST, required=True, metavar="COLUMN", help="one side")
        each.add_argument("--y", **LIST, required=True, metavar="COLUMN", help="the other side")
        each.add_argument("--seed", type=int, metavar="N", help="makes the result repeatable")
        each.add_argument(
            "--nan-policy",
            choices=("raise", "omit", "label")[: 3 if each is detect else 2],
            default="raise",
            help="stop at a missing value (the default), or drop its row"
            + ", or take it as one more value" * (each is detect),
        )
        each.add_argument("--plot", type=Path, metavar="OUT.png", help="draw where they depend")
    screen = command("screen", "test all pairs of columns", SCREEN_EXAMPLES)
    screen.add_argument("--columns", **LIST, metavar="COLUMN", help="test only these")
    screen.add_argument(
        "--nan-policy",
        choices=("omit", "label"),
        default="omit",
        help="leave a missing value out of its pairs (the default), or take it as one more value",
    )
    screen.add_argument("--target", metavar="COLUMN", help="test the others against this one")
    screen.add_argument(
        "--output", type=Path, metavar="OUT.csv", help=f"write the pairs, as {', '.join(WRITERS)}"
    )
    screen.add_argument(
        "--top", type=int, metavar="K", help="keep only the K strongest pairs, in bounded memory"
    )
    screen.add_argument("--plot", type=Path, metavar="OUT.png", help="draw the effect sizes")
    for each in (report, detect, screen):
        _add_row_flags(each, has_counts=each is not report)
    purpose = "tell what changed between two tables"
    _add_compare_flags(compare := command("compare", purpose, COMPARE_EXAMPLES, ("old", "new")))
    for each in (detect, test, screen, compare):
        each.add_argument("--json", action="store_true", help="print the result's fields as JSON")
    return parser


def _add_compare_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--columns", **LIST, metavar="COLUMN", help="compare only these")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="draws the permutations")
    parser.add_argument(
        "--independent-rows", action="store_true", help="do not look for an order or for copies"
    )
    flags = parser.add_argument_group("for pipelines")
    flags.add_argument(
        "--fail-on-change",
        action="store_true",
        help="exit with status 3 if a column changed, came, went or has another type, or if all "
        "columns together changed",
    )
    flags.add_argument(
        "--alpha", type=float, metavar="Q", help="count changes up to this q-value (default 0.05)"
    )
    flags.add_argument(
        "--min-effect", type=float, metavar="SIZE", help="count changes from this effect size"
    )


def _add_row_flags(parser: ArgumentParser, *, has_counts: bool) -> None:
    flags = parser.add_argument_group("confounders, weights and dependent rows")
    flags.add_argument("--given", **LIST, metavar="COLUMN", help="control for these columns")
    flags.add_argument("--weights", metavar="COLUMN", help="sampling weights, on any scale")
    parser.set_defaults(counts=None)
    if has_counts:
        flags.add_argument("--counts", metavar="COLUMN", help="the rows that each row stands for")
    model = flags.add_mutually_exclusive_group()
    model.add_argument(
        "--independent-rows", action="store_true", help="do not look for an order or for copies"
    )
    model.add_argument("--time-series", action="store_true", help="the rows are in time order")
    model.add_argument("--groups", metavar="COLUMN", help="labels of independent groups of rows")
    flags.add_argument("--max-lag", type=int, metavar="N", help="also try lags of up to N rows")
    flags.add_argument("--period", type=int, metavar="N", help="take out a season of N rows")


def _add_file_flags(parser: ArgumentParser) -> None:
    flags = parser.add_argument_group("reading the file, where the guess is wrong")
    flags.add_argument("--sheet", metavar="NAME", help="one sheet of a workbook")
    flags.add_argument("--delimiter", type=lambda text: text.replace("\\t", "\t"), metavar="CHAR")
    flags.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="a point or a comma")
    flags.add_argument("--encoding", metavar="NAME", help="such as utf-8 or cp1252")
    flags.add_argument("--header", action=BooleanOptionalAction)
    flags.add_argument(
        "--row-names",
        action=BooleanOptionalAction,
        help="whether the cell that the header has no name for is a row's first, or its last",
    )
    flags.add_argument("--skip-lines", type=int, metavar="N", help="the lines above the header")
    flags.add_argument("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    flags.add_argument("--no-quoting", dest="quoting", action="store_false", help="quotes are text")
    flags.add_argument(
        "--no-tidy",
        dest="tidy",
        action="store_false",
        help="keep the rows that look like totals, notes, comments or further header rows",
    )
    for flag, metavar, purpose in (
        ("--missing", "WORD", "more spellings"),
        ("--text", "COLUMN", "read as labels"),
        ("--keep-labels", "WORD", 'labels that are not missing, such as NA, or "" for blank cells'),
    ):
        flags.add_argument(flag, **LIST, default=[], metavar=metavar, help=purpose)
