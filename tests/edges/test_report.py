"""The report says what the public calls say, and users' text stays text."""

import pickle
import warnings
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fsic_fast as ff
from fsic_fast._cli._main import main
from fsic_fast.sklearn import DependenceSelector

HOSTILE = '</script><img src=x onerror="alert(1)">{{ 7 * 7 }}&amp;\''


class Page(HTMLParser):
    def __init__(self, report):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(report if isinstance(report, str) else report.html)
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    @property
    def findings(self):
        cards = (own for tag, own in self.elements if tag == "article" and "data-x" in own)
        return {frozenset((own["data-x"], own["data-y"])): own for own in cards}


def shops(n=1200):
    rng = np.random.default_rng(0)
    price, heat, noise, other = rng.standard_normal((4, n))
    region = rng.choice(["north", "south", "west"], n)
    sales = -price + heat**2 + (region == "west") + noise / 2
    return pd.DataFrame(
        {
            "id": np.arange(n),
            "price": price,
            "heat": heat,
            "region": region,
            "sales": sales,
            "rating": np.where(rng.random(n) < 0.05 + 0.5 * (region == "north"), np.nan, other),
        }
    )


def with_hostile_text(table):
    return table.replace("west", f"a{HOSTILE}").rename(columns=lambda name: name + HOSTILE)


@pytest.mark.parametrize("option", ["none", "given", "rows", "weights"])
def test_the_findings_are_those_of_pairwise(option):
    table, extra = shops(), np.random.default_rng(1).integers(1, 40, 1200)
    values = {"given": extra.astype(str), "rows": ff.Groups(extra), "weights": extra}
    options = {option: values[option]} if option in values else {}
    pairs = ff.pairwise(table, **options).to_frame().query("qvalue <= 0.05")
    findings = Page(ff.report(table, target="sales", **options)).findings
    assert len(findings) == len(pairs) >= 3
    for pair in pairs.itertuples():
        card = findings[frozenset((pair.x, pair.y))]
        assert -float(card["data-effect"]) == pair.effect_size
        assert float(card["data-evidence"]) == pair.log_pvalue


def test_options_may_name_columns():
    table = shops().assign(w=lambda own: 1 + own.id % 3, shop=lambda own: own.id // 10)
    named = ff.report(table, given=["region"], rows=ff.Groups("shop"), weights="w")
    rest = table.drop(columns=["region", "shop", "w"])
    passed = ff.report(rest, given=table[["region"]], rows=ff.Groups(table.shop), weights=table.w)
    assert Page(named).findings == Page(passed).findings
    assert "given region" in Page(named).text


def test_only_what_a_correlation_misses_is_marked():
    findings = Page(ff.report(shops())).findings
    assert {pair for pair, card in findings.items() if "data-missed" in card} == {
        frozenset(("heat", "sales"))
    }


def test_what_the_columns_add_is_the_selectors():
    table = shops().drop(columns=["id", "rating"])
    selector = DependenceSelector(3).fit(table.drop(columns="sales"), table.sales)
    line = ff.report(table, target="sales").summary[1]
    assert line.endswith(f"explain {selector.explained_[-1]:.0%}.")
    assert selector.explained_[-1] == pytest.approx(1 - 0.25 / table.sales.var(), abs=0.08)


@pytest.mark.parametrize("kind", ["copy", "threshold", "gaps"])
def test_a_leak_opens_the_page(kind):
    table = shops().assign(won=lambda own: np.where(own.sales > 2, "yes", "no"))
    if kind == "copy":
        table = table.drop(columns="sales").assign(after=table.won == "yes")
    elif kind == "gaps":
        table = table.assign(sales=table.rating.fillna(0).where(table.won == "yes"))
    line = ff.report(table, target="won").summary[0]
    assert line.startswith("Check for a leak")
    assert {"copy": "after", "threshold": "sales", "gaps": "the gaps of sales"}[kind] in line
    assert "leak" not in ff.report(shops(), target="sales").summary[0]


@pytest.mark.filterwarnings("ignore::fsic_fast.exceptions.FSICWarning")
def test_it_says_what_it_saw_in_the_table():
    table = shops().assign(
        same=lambda own: own.price,
        cents=lambda own: (100 * own.price).round(),
        one=1,
        email=lambda own: [f"person{place}@example.org" for place in own.id],
    )
    page = Page(ff.report(table))
    for words in (
        "id numbers the rows",
        "price and same are equal.",
        "price stands for cents.",
        "one: it is constant",
        "email: it is text that differs in every row",
    ):
        assert words in page.text
    assert "example.org" not in page.text
    assert not any(pair & {"same", "cents"} for pair in page.findings)


def test_it_says_how_the_rows_depend_on_one_another():
    walks = np.random.default_rng(0).standard_normal((500, 4)).cumsum(axis=0)
    page = Page(ff.report(walks))
    assert not page.findings
    assert "more pairs in doubt" in page.text
    assert Page(ff.report(walks, rows="independent")).findings
    joined = shops(300).sample(1200, replace=True, random_state=0)
    assert "as after a join" in Page(ff.report(joined)).text


def test_the_gaps_have_the_shares_of_a_groupby():
    table = shops()
    shares = table.rating.isna().groupby(table.region).mean()
    assert f"is {shares['north']:.1%} where region is north" in Page(ff.report(table)).text


def test_a_wide_table_gives_a_small_page_that_says_what_it_leaves_out():
    rng = np.random.default_rng(0)
    report = ff.report(
        rng.standard_normal((200, 400)) + rng.standard_normal((200, 40)).repeat(10, 1)
    )
    assert len(report.html) < 1_000_000
    assert "and leaves out 320." in Page(report).text
    assert "The page shows 150 of" in Page(report).text


def test_users_text_stays_text():
    plain = Page(ff.report(shops(), target="sales"))
    report = ff.report(with_hostile_text(shops()), target=f"sales{HOSTILE}")
    page = Page(report)
    assert [tag for tag, _ in page.elements] == [tag for tag, _ in plain.elements]
    assert f"price{HOSTILE}" in page.text
    (frame,) = Page(report._repr_html_()).elements
    assert frame[1]["srcdoc"] == report.html


def test_any_table_gives_one_page(tmp_path):
    report = ff.report(shops())
    assert ff.report(pl.from_pandas(shops())).html == report.html
    assert pickle.loads(pickle.dumps(report)) == report
    report.save(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == report.html


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "sale"}, "no column 'sale'; did you mean 'sales'"),
        ({"target": "sales", "given": "sales"}, "cannot also be given"),
        ({"given": ["id", "price", "heat", "region", "rating"]}, "at least 2 columns"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ff.report(shops(), **options)


COLUMNS = {
    "number": lambda e: e,
    "huge": lambda e: np.where(e > 1.5, np.inf, e * 1e300),
    "flag": lambda e: e > 1,
    "count": lambda e: np.round(3 * e),
    "label": lambda e: pd.Series(np.round(4 * e).astype(int)).map("k{}".format),
    "grade": lambda e: pd.cut(e, 8),
    "date": lambda e: pd.Timestamp("2020") + pd.to_timedelta(np.round(100 * e), "D"),
}


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    kinds=st.lists(st.sampled_from(list(COLUMNS)), min_size=2, max_size=4),
    n=st.sampled_from([12, 60, 300]),
    gaps=st.sampled_from([0, 0.3]),
    option=st.sampled_from(["target", "given", "weights"]),
)
def test_every_mix_of_columns_gives_a_page_with_no_bad_number(kinds, n, gaps, option):
    rng = np.random.default_rng(n)
    shared = rng.standard_normal(n)
    table = pd.DataFrame(
        {
            f"c{i}": COLUMNS[kind](shared + rng.standard_normal(n) / 2)
            for i, kind in enumerate(kinds)
        }
    )
    table["c0"] = table.c0.mask(rng.random(n) < gaps).convert_dtypes()
    table["y"] = shared
    options = {"target": "y", option: rng.random(n)} if option != "target" else {"target": "y"}
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", ff.exceptions.FSICWarning)
        page = Page(ff.report(table, **options))
    marks = [value for tag, own in page.elements if tag != "article" for value in own.values()]
    assert not [own for own in marks if own and ("nan" in own or "inf" in own)]


def test_the_command_writes_the_page_of_the_call(tmp_path, capsys):
    shops().to_parquet(path := tmp_path / "shops.parquet")
    page = tmp_path / "page.html"
    assert main(["report", str(path), "--output", str(page), "--target", "sales"]) == 0
    report = ff.report(shops(), target="sales")
    assert Page(page.read_text(encoding="utf-8")).findings == Page(report).findings
    assert capsys.readouterr().out.splitlines()[:-1] == list(report.summary)
    assert main(["report", str(path), "--output", str(path)]) == 1
    assert pd.read_parquet(path).equals(shops())


def test_the_screen_draws_its_matrix(tmp_path):
    shops().to_csv(path := tmp_path / "shops.csv", index=False)
    assert main(["screen", str(path), "--plot", str(tmp_path / "map.png")]) == 0
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")


def test_a_near_copy_hides_nothing_of_the_target():
    a, noise = np.random.default_rng(0).standard_normal((2, 1000))
    table = pd.DataFrame({"a": a, "b": a + 0.22 * noise})
    assert "is b (" in ff.report(table.assign(y=noise), target="y").summary[0]
    assert "leak" in ff.report(table.assign(y=table.b > 1), target="y").summary[0]


def test_columns_that_matter_only_together_are_named():
    a, b, c = np.random.default_rng(0).standard_normal((3, 1000))
    summary = ff.report(pd.DataFrame({"a": a, "b": b, "c": c, "y": a * b > 0}), target="y").summary
    assert summary[1].startswith("Together, a and b explain")


def test_a_short_table_has_no_false_leak():
    x, noise = np.random.default_rng(1).standard_normal((2, 60))
    assert "leak" not in ff.report(np.column_stack([x, 0.7 * x + noise]), target=1).summary[0]
