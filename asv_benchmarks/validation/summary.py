"""Condenses the data file into the tables of docs/validation.md."""

import re

import pandas as pd

from .figures import DATA_FILE, LEVELS

PAGE = DATA_FILE.with_suffix(".md")
# A size belongs to the first kind whose expression matches its "table/test".
KINDS = {
    "independent rows": r"(size|far tail|no cliffs, size)/(independence_|pairwise|groupwise)",
    "ordered or copied rows, with no options": r"as they come/(?!TimeSeries)",
    "real tables, with no options": r"real tables",
    "TimeSeries": r"(rows/rows=|as they come/)TimeSeries",
    "Groups": r"rows/rows=Groups",
    "given labels": r"given/given labels",
    "given numbers, or many labels": r"given/(?!given, hard)",
    "given, made to be hard": r"given/given, hard",
    "given, on real tables": r"real controls",
    "weights": r"weights",
    "compare": r"drift/compare",
    "the published tests": r"size/",
}


def markdown(table: pd.DataFrame) -> str:
    return (
        table.astype(object)
        .fillna("")
        .to_markdown(index=False, disable_numparse=True, tablefmt="github")
    )


def _printed(table: pd.DataFrame, digits: int) -> pd.DataFrame:
    return table.map(f"{{:.{digits}f}}".format, na_action="ignore").reset_index()


def _place(figure: pd.Series) -> str:
    return f"{figure.problem}; {figure.n:,} rows"


def sizes_by_kind(figures: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The sizes at α = 0.05."""
    rest, kinds = figures[(figures.quantity == "size") & (figures.alpha == LEVELS[0])], {}
    for kind, pattern in KINDS.items():
        is_own = (rest.table + "/" + rest.test).str.match(pattern)
        kinds[kind], rest = rest[is_own], rest[~is_own]
    return kinds


def worst_sizes(figures: pd.DataFrame) -> pd.DataFrame:
    rows = [
        [kind, len(own), f"{own.value.median():.3f}", f"{own.value.max():.3f}"]
        for kind, own in sizes_by_kind(figures).items()
    ]
    return pd.DataFrame(rows, columns=["Rows or option", "Cells", "Median size", "Largest size"])


def failures(figures: pd.DataFrame) -> pd.DataFrame:
    rows = [
        [
            figure.test,
            _place(figure),
            figure.quantity + ("" if pd.isna(figure.alpha) else f" at {figure.alpha:g}"),
            f"{figure[['lowest', 'highest']].dropna().iloc[-1]:.3g}",
            f"{figure.value:.3g}",
        ]
        for _, figure in figures[figures.fails_twice].iterrows()
    ]
    return pd.DataFrame(rows, columns=["Test", "Problem", "Figure", "Limit", "Measured"])


def far_tail(figures: pd.DataFrame) -> pd.DataFrame:
    own = figures.query("table == 'far tail'").eval("ratio = value / alpha")
    worst = own.pivot_table("ratio", "test", "alpha", "max").iloc[:, ::-1]
    return _printed(worst.rename(columns="α = {:g}".format), 2)


def conditional_powers(figures: pd.DataFrame) -> pd.DataFrame:
    own = figures.query("table == 'given, power'").groupby("quantity", sort=False).value
    return _printed(own.agg(least="min", median="median", most="max").rename_axis("share"), 2)


def real_controls(figures: pd.DataFrame) -> pd.DataFrame:
    totals = (
        figures.query("table == 'real controls'").groupby("quantity").value.agg(["size", "sum"])
    )
    row = [totals["size"]["size"], *totals["sum"][["clear links", "links found"]].astype(int)]
    return pd.DataFrame([row], columns=["Tables", "Clear to the regression", "Found by the test"])


def answers(figures: pd.DataFrame) -> pd.DataFrame:
    own = figures.query("table == 'answers' and quantity != 'widest interval'")
    shares = own.groupby(["quantity", "test"]).value
    return _printed(shares.agg(least="min", median="median"), 2)


def weights(figures: pd.DataFrame) -> pd.DataFrame:
    own = figures[(figures.table == "weights") & figures.problem.str.endswith("given nothing")]
    own = own[own.alpha == LEVELS[0]].assign(weights=own.problem.str.split(",").str[0])
    return _printed(own.pivot_table("value", "weights", "quantity").iloc[:, ::-1], 3)


def drift(figures: pd.DataFrame) -> pd.DataFrame:
    own = figures[(figures.table == "drift") & (figures.alpha == LEVELS[0])]
    table = own.rename(columns={"problem": "change"}).pivot_table("value", "change", "test")
    return _printed(table.iloc[:, ::-1], 2)


def monitoring(figures: pd.DataFrame) -> pd.DataFrame:
    own = figures.query("table == 'monitoring'")
    table = pd.DataFrame({"stream": own.problem, "figure": own.quantity})
    return table.assign(value=own.value.map("{:,g}".format))


def selection(figures: pd.DataFrame) -> pd.DataFrame:
    own = figures.query("table == 'selection'").rename(columns={"problem": "data"})
    scores, seconds = (
        own[own.quantity == name].pivot_table("value", "data", "test")
        for name in ("score", "seconds")
    )
    times = seconds["DependenceSelector"] / seconds["mutual information"]
    return _printed(scores.assign(**{"our time over that of mutual information": times}), 2)


TABLES = (
    worst_sizes,
    failures,
    far_tail,
    conditional_powers,
    real_controls,
    answers,
    weights,
    drift,
    monitoring,
    selection,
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
