"""Condenses the data file into the tables of docs/validation.md."""

import re

import pandas as pd

from .figures import DATA_FILE, LEVELS
from .procedures import COMPARED

PAGE = DATA_FILE.with_suffix(".md")
# These have limits of their own, and so stay out of the worst sizes.
OWN_TABLES = ("as they come", "real ")
# The summary starts with the tests whose names begin so, in this order.
LEADING = ("independence_test", "independence", "pairwise", "groupwise", "rows", "given ", "given,")


def markdown(table: pd.DataFrame) -> str:
    return (
        table.astype(object)
        .fillna("")
        .to_markdown(index=False, disable_numparse=True, tablefmt="github")
    )


def _printed(table: pd.DataFrame, digits: int) -> pd.DataFrame:
    return table.map(f"{{:.{digits}f}}".format, na_action="ignore").reset_index()


def _place(figure: pd.Series) -> str:
    return f"{figure.problem}; n = {figure.n:,}"


def _rank(test: str) -> int:
    return next((i for i, start in enumerate(LEADING) if test.startswith(start)), len(LEADING))


def worst_sizes(figures: pd.DataFrame) -> pd.DataFrame:
    is_size = (figures.quantity == "size") & ~figures.table.str.startswith(OWN_TABLES)
    rows, tests = [], dict(list(figures[is_size].groupby("test")))
    for test in sorted(tests, key=_rank):
        own = tests[test]
        row = {"Test": test, "Cells": (own.alpha == LEVELS[0]).sum()}
        for alpha in LEVELS:
            worst = own[own.alpha == alpha].nlargest(1, "value").iloc[0]
            notes = "" if pd.isna(worst.retrial) else f", then {worst.retrial:.3f}"
            row[f"Worst size at α = {alpha}"] = f"{worst.value:.3f}{notes} ({_place(worst)})"
        rows.append(row)
    return pd.DataFrame(rows)


def failures(figures: pd.DataFrame) -> pd.DataFrame:
    rows = [
        [
            figure.test,
            _place(figure),
            figure.quantity + ("" if pd.isna(figure.alpha) else f" at {figure.alpha:g}"),
            f"{figure[['lowest', 'highest']].dropna().item():.3g}",
            f"{figure.value:.3g}",
            f"**{figure.retrial:.3g}**" if figure.fails_twice else f"{figure.retrial:.3g}",
        ]
        for _, figure in figures.dropna(subset="retrial").iterrows()
    ]
    return pd.DataFrame(rows, columns=["Test", "Cell", "Figure", "Limit", "Value", "Retrial"])


def far_tail(figures: pd.DataFrame) -> pd.DataFrame:
    own = figures.query("table == 'far tail'").eval("ratio = value / alpha")
    worst = own.pivot_table("ratio", "test", "alpha", "max").iloc[:, ::-1]
    return _printed(worst.rename(columns="α = {:g}".format), 2)


def powers(figures: pd.DataFrame) -> pd.DataFrame:
    own = figures.query("table == 'power'")
    return _printed(own.pivot_table("value", ["problem", "n"], "test", sort=False), 2)


def mean_powers(figures: pd.DataFrame) -> pd.DataFrame:
    own = figures[figures.table.str.startswith("power, ")]
    means = own.pivot_table("value", "test", "table").reindex(COMPARED).dropna(how="all")
    return _printed(means.rename(columns=lambda table: table.removeprefix("power, ")), 2)


def other_powers(figures: pd.DataFrame) -> pd.DataFrame:
    own = figures[figures.table.str.endswith(", power") & (figures.quantity == "power")]
    spread = own.groupby("test", sort=False).value.agg(least="min", mean="mean", most="max")
    return _printed(spread, 2)


def conditional_sizes(figures: pd.DataFrame) -> pd.DataFrame:
    def of(quantity: str, alpha: float | None = None) -> pd.api.typing.SeriesGroupBy:
        own = figures[(figures.table == "given") & (figures.quantity == quantity)]
        return own[own.alpha.isna() | (own.alpha == alpha)].groupby(["test", "n"], sort=False).value

    columns = {f"mean size at {alpha}": of("size", alpha).mean() for alpha in LEVELS}
    columns["worst size at 0.05"] = of("size", LEVELS[0]).max()
    columns["mean share inconclusive"] = of("inconclusive").mean()
    return _printed(pd.DataFrame(columns), 3)


def conditional_powers(figures: pd.DataFrame) -> pd.DataFrame:
    own = figures.query("table == 'given, power'")
    return _printed(own.pivot_table("value", "problem", "quantity", sort=False), 2)


def real_controls(figures: pd.DataFrame) -> pd.DataFrame:
    own = figures.query("table == 'real controls'").rename(columns={"problem": "name"})
    table = own.pivot_table("value", ["name", "n"], "quantity", sort=False)
    return table.round(2).map("{:g}".format).reset_index()


def answers(figures: pd.DataFrame) -> pd.DataFrame:
    own = figures.query("table == 'answers'").groupby(["test", "quantity", "n"]).value
    return _printed(own.agg(least="min", most="max"), 2)


def as_they_come(figures: pd.DataFrame) -> pd.DataFrame:
    own = figures[figures.table.str.startswith("as they come") & (figures.alpha == LEVELS[0])]
    own = own.assign(test=own.test.str.replace("independence_stream", "independence_test"))
    own = own[~own.test.str.startswith("TimeSeries")]
    return _printed(own.pivot_table("value", ["quantity", "problem", "n"], "test"), 2)


def real_tables(figures: pd.DataFrame) -> pd.DataFrame:
    own = figures.query("table == 'real tables, held out'")
    own = own.rename(columns={"test": "kind", "problem": "name"})
    return _printed(own.pivot_table("value", ["kind", "name", "n"], "quantity").iloc[:, ::-1], 2)


TABLES = (
    as_they_come,
    real_tables,
    worst_sizes,
    failures,
    far_tail,
    powers,
    mean_powers,
    other_powers,
    conditional_sizes,
    conditional_powers,
    real_controls,
    answers,
)


def filled(text: str, figures: pd.DataFrame) -> str:
    """Fill in each table, between the comments that bear its function's name."""
    for make in TABLES:
        start, end = f"<!-- {make.__name__} -->\n", f"<!-- /{make.__name__} -->"
        before, rest = text.split(start)
        # Padding would make every line change with its column's widest cell.
        table = re.sub("-{4,}", "---", re.sub(" +", " ", markdown(make(figures))))
        text = f"{before}{start}{table}\n{end}{rest.split(end)[1]}"
    return text
