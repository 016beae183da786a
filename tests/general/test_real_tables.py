"""Answers on public tables, each held against what a plain look at the table shows."""

import numpy as np
import pytest

import fsic_fast as ff
from asv_benchmarks.validation import real_tables
from fsic_fast.sklearn import DependenceSelector


def load(name):
    return real_tables.load(name).drop(columns="rownames")


def test_chicks_grow_with_time_though_their_weights_are_whole_numbers():
    chicks = load("datasets/ChickWeight")
    result = ff.independence_test(chicks.Time, chicks.weight, rows=ff.Groups(chicks.Chick))
    assert result.kind == "a rising trend"
    spearman = chicks.Time.corr(chicks.weight, method="spearman")
    assert result.explained == pytest.approx(spearman**2, abs=0.06)


def test_a_given_fraction_with_some_ties_is_no_id():
    towns = load("MASS/Boston").sample(frac=1, random_state=0)
    jittered = towns.dis + 1e-6 * np.random.default_rng(0).random(len(towns))
    tied, apart = (
        ff.independence_test(towns.age, towns.nox, given=z) for z in (towns.dis, jittered)
    )
    assert tied.pvalue < 0.01
    assert tied.effect_size == pytest.approx(apart.effect_size, abs=0.1)


def test_a_summer_peak_is_not_told_as_a_trend_within_the_cities():
    sales = load("ggplot2/txhousing").dropna()
    result = ff.independence_test(sales.month, sales.sales, rows=ff.Groups(sales.city))
    assert result.kind == "a bend"
    assert "rises with" not in str(result)


def test_a_screens_effect_size_lies_in_the_interval_of_the_single_test():
    gems = load("ggplot2/diamonds").sample(8000, random_state=0)
    low, high = ff.independence_test(gems.cut, gems.price).confidence_interval()
    assert low <= ff.pairwise(gems.cut, gems.price).effect_size.item() <= high


@pytest.mark.parametrize("given", [None, "Street"])
def test_a_lots_area_explains_a_price_as_an_amount_though_tracts_share_both(given):
    houses = load("modeldata/ames")
    screen = ff.pairwise(houses.Lot_Area, houses.Sale_Price, given=houses.get(given))
    spearman = houses.Lot_Area.corr(houses.Sale_Price, method="spearman")
    assert screen.explained.item() == pytest.approx(spearman**2, abs=0.08)


def test_a_table_of_words_is_split_at_its_commas(tmp_path):
    table = load("Ecdat/breaches")[["State", "Type_of_Breach", "Name_of_Covered_Entity"]]
    table.to_csv(tmp_path / "breaches.csv", index=False)
    assert ff.io.pairwise(tmp_path / "breaches.csv", encoding="utf-8").columns_x == tuple(table)


def test_the_selector_keeps_the_best_columns_of_a_table_that_is_sorted_by_its_target():
    table = load("modeldata/concrete").sort_values("compressive_strength")
    y = table.pop("compressive_strength")
    for rows in (None, "independent"):
        assert {"age", "cement"} <= set(
            table.columns[DependenceSelector(rows=rows).fit(table, y).order_]
        )


def test_the_selector_explains_whole_numbers_as_amounts():
    gems = load("ggplot2/diamonds").sample(5000, random_state=0)
    explained = DependenceSelector(1).fit(gems[["carat"]], gems.price).explained_.item()
    assert explained == pytest.approx(gems.carat.corr(gems.price, method="spearman") ** 2, abs=0.06)


def test_tenfold_prices_are_a_change_though_the_table_is_sorted_in_pieces():
    prices = load("ggplot2/diamonds")[["price"]][::5]
    is_old = np.random.default_rng(0).random(len(prices)) < 0.5
    assert not ff.compare(prices[is_old], prices[~is_old]).has_changed()
    result = ff.compare(prices[is_old], 10 * prices[~is_old])
    assert result.has_changed(min_effect=0.3)
    assert "higher" in str(result)


def test_a_report_says_when_a_share_is_of_the_changes():
    gems = load("ggplot2/diamonds").sample(5000, random_state=0).sort_index()
    table = gems[["carat", "clarity", "price"]]
    summary = ff.report(table, target="price").summary
    assert "of its changes from row to row" in summary[0]
    assert not summary[1].startswith("Together")
