"""With no options, every call allows for an order, copies, ids, rounding and infinities."""

import json
import pickle
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, stats

import fsic_fast as ff
from asv_benchmarks.validation import as_they_come as problems
from asv_benchmarks.validation import real_tables
from fsic_fast._cli._main import main
from fsic_fast._core._ties import Counter
from fsic_fast._core._whiteness import whiteness
from fsic_fast._data._row_dependence._samples import Layout, ListedColumns, RowSamples
from fsic_fast.exceptions import ConstantInputWarning, SortedStreamWarning

pytestmark = pytest.mark.filterwarnings("error")


def draws(count, n=1000, seed=0):
    return np.random.default_rng(seed).standard_normal((count, n))


def accumulated(table, path, **options):
    """Two halves, of which one is saved, and the other pickled."""
    x, y, half = table.x, table.y, len(table) // 2
    first, second = (ff.IndependenceAccumulator(x[::7], y[::7], **options) for _ in "ab")
    first.update(x[:half], y[:half]).save(path / "state.npz")
    second = pickle.loads(pickle.dumps(second.update(x[half:], y[half:])))
    return (ff.IndependenceAccumulator.load(path / "state.npz") + second).result()


def saved(table, path):
    table.assign(z=np.arange(len(table)) % 7 < 3).to_parquet(path / "table.parquet")
    return path / "table.parquet"


def streamed(table, path, **options):
    parts = (table[start : start + 7000] for start in range(0, len(table), 7000))
    return ff.independence_stream(((own.x, own.y) for own in parts), **options)


def on_dask(call, table, **options):
    frame = dd.from_pandas(table, npartitions=3)
    return call(frame.x, frame.y, **options)


CALLS = {
    "single": lambda t, _, **o: ff.independence_test(t.x, t.y, **o),
    "wide": lambda t, _, **o: ff.independence_test(t[["x"]].assign(e=t.x[::-1].array), t.y, **o),
    "pairwise": lambda t, _, **o: ff.pairwise(t.x, t.y, **o),
    "groupwise": lambda t, _, **o: ff.groupwise(t.x, t.y, np.zeros(len(t)), **o),
    "given": lambda t, _, **o: ff.independence_test(t.x, t.y, given=t.index % 7 < 3, **o),
    "pairwise, given": lambda t, _, **o: ff.pairwise(t.x, t.y, given=t.index % 7 < 3, **o),
    "stream": streamed,
    "accumulator": accumulated,
    "file": lambda t, path, **o: ff.io.independence_test(saved(t, path), "x", "y", **o),
    "file, given": lambda t, p, **o: ff.io.independence_test(saved(t, p), "x", "y", given="z", **o),
    "file screen": lambda t, path, **o: ff.io.pairwise(saved(t, path), "x", "y", **o),
    "file screen, given": lambda t, p, **o: ff.io.pairwise(saved(t, p), "x", "y", given="z", **o),
    "dask": lambda t, _, **o: on_dask(ff.dask.independence_test, t, **o),
    "dask screen": lambda t, _, **o: on_dask(ff.dask.pairwise, t, **o),
}
# More rows than a stream holds in memory.
LONG = 40_000


def table_of(columns):
    return pd.DataFrame(dict(zip("xy", columns, strict=True)))


def fields(result):
    return [
        np.ravel(getattr(result, name))[0] for name in ("pvalue", "row_model", "effective_rows")
    ]


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_every_call_allows_for_an_order(call, tmp_path):
    table = table_of(problems.autoregression(0.98, LONG, np.random.default_rng(1)))
    pvalue, model, effective_rows = fields(call(table, tmp_path))
    assert (pvalue > 0.01, model) == (True, "ordered")
    # Bartlett's formula.
    assert effective_rows == pytest.approx(LONG * (1 - 0.98**2) / (1 + 0.98**2), rel=0.3)
    pvalue, *rest = fields(call(table, tmp_path, rows="independent"))
    assert (pvalue < 1e-3, rest) == (True, ["independent", LONG])


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_every_call_counts_copies_once(call, tmp_path):
    distinct, rng = (
        problems.linear(0.05, LONG // 4, np.random.default_rng(0)),
        np.random.default_rng(1),
    )
    expected = fields(call(table_of(distinct), tmp_path))
    pvalue, *rest = fields(call(table_of(distinct[:, rng.permutation(LONG) // 4]), tmp_path))
    assert rest == ["copies", pytest.approx(LONG / 4, rel=0.03)]
    assert np.log(pvalue) == pytest.approx(np.log(expected[0]), rel=0.2)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_every_call_finds_ids_and_ranks_an_infinity(call, tmp_path):
    rng = np.random.default_rng(0)
    codes = rng.integers(200, size=LONG)
    # These effects have no trend and no slow wave in the ids.
    y = 0.06 * (-1.0) ** codes + rng.standard_normal(LONG)
    y[y > 2.5], y[y < -2] = np.inf, -np.inf
    result = call(table_of([codes, y]), tmp_path)
    assert (result.pvalue < 1e-4, *fields(result)[1:]) == (True, "independent", LONG)
    assert "nan" not in repr(result)


@pytest.mark.parametrize("name", [name for name, case in problems.NULLS.items() if case.n < 9999])
def test_size(name):
    assert (problems.pvalues("independence_test", name, 30, 0) <= 0.05).sum() <= 5


@pytest.mark.parametrize("name", problems.ALTERNATIVES)
@pytest.mark.parametrize("call", problems.IN_MEMORY[:2])
def test_power(name, call):
    assert (problems.pvalues(call, name, 10, 0) <= 0.05).sum() >= 8


@pytest.mark.parametrize("rows", [None, ff.TimeSeries()], ids=["default", "TimeSeries"])
@pytest.mark.parametrize("slope", [0, 1])
def test_size_of_smooth_series_given_an_unrelated_number(rows, slope):
    """The error of the levels' fit is shared, and was most of the innovations."""
    pvalues = []
    for rng in np.random.default_rng(0).spawn(12):
        z = problems.autoregression(slope, 600, rng)[0]
        x, y = problems.autoregression(1, 600, rng)
        with warnings.catch_warnings(action="ignore", category=ff.exceptions.PoorFitWarning):
            pvalues.append(ff.independence_test(x, y, given=z, rows=rows).pvalue)
    assert np.sort(pvalues)[2] > 0.02


@pytest.mark.parametrize("rows", [{"rows": "independent"}, {"method": stats.PermutationMethod(99)}])
def test_the_user_may_vouch_for_the_rows(rows):
    x, y = draws(2, 300).cumsum(axis=1)
    result = ff.independence_test(x, y, rng=0, **rows)
    assert (result.pvalue <= 0.01, result.row_model) == (True, "independent")
    assert ff.groupwise(x, y, 0 * x, rng=0, **rows).log_pvalue == result.log_pvalue


def test_other_words_and_models_are_refused():
    x, y = draws(2)
    with pytest.raises(ValueError, match='rows must be None, "independent"'):
        ff.pairwise(x, y, rows="iid")
    with pytest.raises(TypeError, match='rows must be None or "independent"'):
        ff.independence_stream([(x, y)], rows=ff.TimeSeries())


INDEPENDENT_COLUMNS = {
    "normal": lambda x, e: (x, x + e),
    "rounded": lambda x, e: (x.round(2), (x + e).round(2)),
    "rounded, against a flag": lambda x, e: (x.round(2), x + e > 0),
    "coarse": lambda x, e: (x.round(), (x + e).round()),
    "zeros in both": lambda x, e: (x * (x > -2), e * (x > -2)),
    "an age and its group": lambda x, e: ((40 * x).round(), x.round()),
    "a series against noise": lambda x, e: (x.cumsum(), 0.1 * x.cumsum() + 3 * e),
    "sorted text": lambda x, e: (np.sort(x.round()).astype(str), np.sort(x.round()) + e),
    "shuffled text": lambda x, e: (
        (99 * x).astype(int).astype(str),
        (99 * e).astype(int).astype(str),
    ),
}


@pytest.mark.parametrize("make", INDEPENDENT_COLUMNS.values(), ids=INDEPENDENT_COLUMNS)
@pytest.mark.parametrize("n", [300, 20_000])
def test_independent_rows_keep_their_pvalue(make, n):
    x, y = map(pd.Series, make(*draws(2, n)))
    for test in (ff.independence_test, ff.pairwise):
        result, vouched = (test(x, y, rng=0, rows=own) for own in (None, "independent"))
        found, expected = (pd.DataFrame([fields(own)]) for own in (result, vouched))
        pd.testing.assert_frame_equal(found, expected, rtol=1e-9)


@pytest.mark.parametrize("curve", [np.exp, np.square, np.abs, np.sign, lambda x: np.sin(3 * x)])
@pytest.mark.parametrize("noise", [0, 0.1, 1])
def test_a_curve_on_a_grid_is_found(curve, noise):
    x = np.linspace(-3, 3, 400)
    assert ff.independence_test(x, curve(x) + noise * draws(1, 400)[0]).pvalue < 1e-10


@pytest.mark.parametrize("y", ["number", "label"])
def test_a_table_that_is_sorted_by_both_columns_keeps_its_pvalue(y):
    x, e = draws(2, 600)
    table = pd.DataFrame({"x": np.where(x > 0, "b", "a"), "number": 0.3 * x + e})
    table["label"] = table.number.round().astype(str)
    ordered = table.sort_values(["x", y])
    expected = ff.independence_test(table.x, table[y], method="asymptotic").log_pvalue
    found = ff.independence_test(ordered.x, ordered[y], method="asymptotic").log_pvalue
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "x", "y"),
    [
        ("palmerpenguins/penguins", "species", "body_mass_g"),
        ("palmerpenguins/penguins", "flipper_length_mm", "body_mass_g"),
        ("carData/TitanicSurvival", "age", "passengerClass"),
        ("gapminder/gapminder", "year", "lifeExp"),
        ("gapminder/gapminder", "country", "lifeExp"),
        ("datasets/iris", "Species", "Sepal.Width"),
        ("AER/USMacroG", "gdp", "consumption"),
    ],
)
def test_well_known_links_in_ordered_tables_are_found(name, x, y):
    table = real_tables.load(name)
    assert ff.independence_test(table[x], table[y], nan_policy="omit").pvalue < 1e-3
    assert ff.pairwise(table[[x, y]]).pvalue[0, 1] < 1e-3


def test_other_columns_show_that_two_flags_were_copied():
    rows = np.random.default_rng(0).permutation(2000) // 5
    table = pd.DataFrame(draws(12, 400).T[rows])
    table.iloc[:, 1:] = 1.0 * (table.iloc[:, 1:] > 0)
    frame = ff.pairwise(table).to_frame()
    assert set(frame.row_model) == {"copies"}
    assert frame.effective_rows.between(390, 450).all()
    assert (frame.pvalue <= 0.05).mean() < 0.12


def test_a_label_that_the_user_made_is_one():
    store = np.random.default_rng(0).integers(200, size=2000)
    size = draws(1, 200)[0][store]
    assert ff.independence_test(store.astype(str), size).pvalue < 1e-50
    assert ff.independence_test(store, size).row_model == "copies"


def log_pvalues_along(make, steps):
    return np.array([ff.independence_test(*make(step)).log_pvalue for step in steps])


def test_the_answer_does_not_jump_as_an_order_appears():
    x, e = draws(2, 2000)
    both = np.array([x, 0.12 * x + e])
    found = log_pvalues_along(lambda t: both[:, 1:] + t * both[:, :-1], np.linspace(0, 0.2, 41))
    assert np.abs(np.diff(found)).max() < 1.5


def test_the_answer_does_not_jump_as_ties_become_coarse():
    x, e = draws(2, 4000)
    found = log_pvalues_along(lambda t: ((t * x).round(), 0.1 * x + e), range(2, 60, 2))
    assert np.abs(np.diff(found)).max() < 1.5


@pytest.mark.parametrize("n", [4096, 32_768])
def test_the_answer_does_not_jump_where_the_rows_are_sampled(n):
    steps = problems.linear(5 / n**0.5, n + 1, np.random.default_rng(0))
    x, y = steps.cumsum(axis=1)
    short, long = log_pvalues_along(lambda size: (x[:size], y[:size]), (n, n + 1))
    assert long == pytest.approx(short, abs=1.5)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("options", [{}, {"given": np.arange(1000) % 2}, {"rows": ff.TimeSeries()}])
def test_a_column_that_is_constant_but_for_rounding_is_constant(dtype, options):
    w = np.exp(draws(1)[0]).astype(dtype)
    x = dtype(0.1) * w / w
    assert len(np.unique(x)) > 1
    with pytest.warns(ff.exceptions.FSICWarning, match="constant") as caught:
        assert ff.independence_test(x, w, **options).method == "constant"
    assert "given" in options or caught[0].category is ConstantInputWarning
    assert ff.pairwise(x, w, **options).reasons == {"x": "it is constant"}


def test_rounding_does_not_split_ties_and_close_values_stay_apart():
    w, price = np.exp(draws(1, 50_000)[0]), np.resize([0.1, 0.7, 1.9], 50_000)
    for test in (ff.independence_test, ff.pairwise):
        assert test(price * w / w, w).log_pvalue == pytest.approx(test(price, w).log_pvalue)
    steps = np.random.default_rng(0).integers(2, size=100)
    assert ff.independence_test(2.0**52 + steps, steps).pvalue < 1e-3


@pytest.mark.parametrize(
    "options", [{}, {"given": draws(3)[2]}, {"rows": ff.Groups(np.arange(1000) // 10)}]
)
def test_an_infinity_is_the_farthest_rank(options):
    counts, e = np.random.default_rng(0).poisson(2, 1000), draws(1, seed=1)[0]
    with np.errstate(divide="ignore"):
        x, y = np.log(counts), 0.2 * counts + e
    for test in (ff.independence_test, ff.pairwise):
        expected = test(x.clip(-1e300), y, **options).log_pvalue
        assert test(x, y, **options).log_pvalue == pytest.approx(expected, rel=1e-3)
        assert test(y, -x, **options).log_pvalue < -10
    assert ff.independence_test(x, y).regions()[0]["x"]["x"][0] in {-np.inf, *x}
    assert ff.independence_test(e, y, given=x).pvalue < 1e-20


def test_gaps_in_a_series_cost_only_their_rows():
    x, y = problems.linked_walks(900, np.random.default_rng(0))
    kept, dropped = (problems.every_third(x, y, drops=own) for own in (False, True))
    assert np.log(kept) == pytest.approx(np.log(dropped), rel=0.15)


def test_results_say_what_the_rows_cost():
    x, y = draws(2, 300).cumsum(axis=1)
    assert 'pass rows="independent"' in repr(ff.independence_test(x, y))
    copied = ff.independence_test(*np.tile(draws(2, 300), 3))
    assert "The 900 rows count as about" in repr(copied)
    assert "time may be the common cause" in repr(
        ff.independence_test(*draws(2) + np.arange(1000) / 300)
    )
    screen = ff.pairwise(np.column_stack([x, y, draws(3, 300)[2]]))
    assert "In 1 pair both columns follow the order" in repr(screen)
    assert pickle.loads(pickle.dumps(screen)).row_model[0].tolist()[1:] == [
        "ordered",
        "independent",
    ]


def test_a_saved_accumulator_holds_no_rows(tmp_path):
    x, y = draws(2, 20_000)
    ff.IndependenceAccumulator(x[:999], y[:999]).update(x, y).save(tmp_path / "state.npz")
    with np.load(tmp_path / "state.npz") as members:
        assert "rows.first" in members
        kept = np.concatenate([members[name].ravel() for name in members if "rows." in name])
    assert not np.isin(kept, np.append(x, y)).any()


@settings(max_examples=15)
@given(st.lists(st.integers(1, 5999), max_size=6, unique=True), st.integers(5, 3000))
def test_the_samples_do_not_depend_on_the_batches(cuts, n_values):
    columns = np.random.default_rng(0).integers(n_values, size=(600, 6000)).astype(float)
    layout, starts = Layout(np.zeros(600, np.uint8), 1, [0]), [0, *sorted(cuts)]
    parts = [
        RowSamples.of(ListedColumns(own), layout, start)
        for own, start in zip(np.split(columns, starts[1:], axis=1), starts, strict=True)
    ]
    merged, whole = sum(parts[1:], parts[0]), RowSamples.of(ListedColumns(columns), layout, 0)
    np.testing.assert_array_equal(np.hstack(merged.series), np.hstack(whole.series))
    np.testing.assert_array_equal(merged.by_value[0].values, whole.by_value[0].values)


@given(st.lists(st.floats(), max_size=60), st.integers(1, 70))
def test_the_counter_counts_what_it_keeps(values, capacity):
    values = np.array(values)
    counter = Counter(capacity).add(values)
    found, exact = counter.counts_of(values), np.equal.outer(values, values).sum(axis=1)
    assert ((found == exact) | (found == 0) & (counter.level > 0)).all()
    assert counter.n_values == len(set(values[found > 0])) <= capacity


def test_whiteness_has_its_level_and_bounds_the_spectrum():
    assert 0.01 < (whiteness(draws(2000, 500)[:, None])[0] > 2.3).mean() < 0.05
    series = problems.autoregression(0.6, 20_000, np.random.default_rng(0))
    # An AR(1) spectrum peaks at (1 + φ)/(1 − φ).
    peaks = whiteness(series[:, None].copy())[1]
    assert 4 <= peaks.min() <= peaks.max() < 20


@pytest.mark.parametrize("rows", [None, "independent"])
def test_a_sorted_stream_keeps_its_finding(rows):
    x, e = draws(2, 200_000)
    table = table_of([np.sort(x), 0.1 * np.sort(x) ** 2 + e])
    result = streamed(table, None, rows=rows)
    assert (result.pvalue < 1e-50, result.kind, result.n_samples) == (True, "a bend", 200_000)
    assert result.effect_size == pytest.approx(0.13, abs=0.03)
    assert streamed(table.assign(y=e), None, rows=rows).pvalue > 0.01


def test_an_accumulator_sees_series_that_drift_beyond_its_sample():
    for seed in range(5):
        x, y = (draws(2, 5000, seed) + 0.3).cumsum(axis=1)
        with pytest.warns(SortedStreamWarning):
            result = ff.IndependenceAccumulator(x[:500], y[:500]).update(x, y).result()
        assert result.row_model == "ordered"
        assert result.pvalue > 0.001


@pytest.mark.parametrize("n_copies", [2, 5])
@pytest.mark.parametrize("call", [ff.independence_test, ff.pairwise])
def test_copies_of_a_given_number_are_no_strata(call, n_copies):
    z, e, f = np.repeat(draws(3), n_copies, axis=1)
    assert np.min(call(z + e, z + e + 2 * f, given=z).pvalue) < 1e-15
    assert np.min(call(z + e, z + f, given=z).pvalue) > 0.01


@pytest.mark.parametrize("call", [ff.independence_test, ff.pairwise])
def test_series_after_a_long_gap_are_seen(call):
    x, y = np.full((2, 200_000), np.nan)
    x[-2000:], y[-2000:] = signal.lfilter([1], [1, -0.9], draws(2, 2000))
    assert np.all(call(x, y, nan_policy="omit").row_model == "ordered")


def test_eras_of_a_series_are_not_units_of_a_panel():
    rng, of_series = np.random.default_rng(0), []
    for _ in range(20):
        era, noise = np.cumsum(rng.random(600) < 0.03), rng.standard_normal(600)
        of_series.append(ff.independence_test(era.astype(str), noise.cumsum()).pvalue)
        levels = 10 * rng.standard_normal(600)[era] + noise.cumsum()
        assert ff.independence_test(era.astype(str), levels).pvalue < 1e-10
    assert np.mean(np.less(of_series, 0.05)) <= 0.15


def test_stacked_samples_with_an_order_of_their_own_differ():
    is_second, noise = np.arange(4000) >= 1500, signal.lfilter([1], [1, -0.7], draws(1, 4000)[0])
    assert ff.independence_test(is_second, noise + 2 * is_second).pvalue < 0.001
    walks = draws(60, 4000, 1).cumsum(axis=1).T
    assert (ff.pairwise(walks, is_second).pvalue < 0.05).mean() <= 0.1


def test_penguins_differ_by_species_though_each_species_drifts_over_the_years():
    table = real_tables.load("palmerpenguins/penguins")
    assert (
        ff.independence_test(table.species, table.flipper_length_mm, nan_policy="omit").pvalue
        < 1e-10
    )
    assert (ff.pairwise(table.select_dtypes(float), table.species).qvalue < 1e-10).all()
    walks = np.random.default_rng(0).standard_cauchy((len(table), 400)).cumsum(axis=0)
    assert (ff.pairwise(walks, table.species).pvalue < 0.05).mean() <= 0.05


def test_the_doubt_about_stacked_samples_fades_as_their_levels_part():
    runs, drift = np.arange(600) // 200, signal.lfilter([0.2], [1, -0.98], draws(1, 600)[0])
    steps = np.linspace(0, 8, 161)
    columns = (drift + draws(1, 600, 1)[0])[:, None] + np.outer(runs == 1, steps)
    rows = ff.pairwise(columns, np.array(list("abc"))[runs]).effective_rows[:, 0]
    assert rows[0] < 100
    assert np.abs(np.diff(np.log(rows))).max() < 1


@pytest.mark.parametrize("call", [ff.independence_test, ff.pairwise])
def test_what_rounding_leaves_of_a_zero_is_constant_and_small_steps_are_not(call):
    w = np.random.default_rng(0).random(1000) + 1
    for residue in (0.1 * w / w - 0.1, (w + 0.1) - w - 0.1):
        with warnings.catch_warnings(action="ignore"):
            assert not np.min(call(residue, w).pvalue) < 1
    for real in (1e6 + 0.25 * (w > 1.5), 1e-15 * (w > 1.5), 1e-15 * w):
        assert np.min(call(real, w).pvalue) < 1e-50


def test_the_command_writes_an_infinity_as_json(tmp_path, capsys):
    counts = np.random.default_rng(0).poisson(1.5, 600)
    with np.errstate(divide="ignore"):
        table = pd.DataFrame({"x": np.log(counts), "y": counts + draws(1, 600)[0]})
    table.to_csv(path := tmp_path / "counts.csv", index=False)
    main(["detect", str(path), "--x", "x", "--y", "y", "--json"])
    text = capsys.readouterr().out
    assert json.loads(text, parse_constant=pytest.fail)["pvalue"] < 1e-10
    assert '"-Infinity"' in text


@pytest.mark.parametrize("n_values", [2, 5, 40])
def test_coarse_columns_show_their_copies_together(n_values, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(n_values, size=(600, 20))).add_prefix("c")
    assert set(ff.pairwise(table).row_model.ravel()) == {"independent"}
    joined = table.sample(2400, replace=True, random_state=0)
    joined.to_parquet(path := tmp_path / "joined.parquet", index=False)
    for result in (
        ff.pairwise(joined),
        ff.io.pairwise(path),
        ff.pairwise(joined, given=rng.random(2400) < 0.5),
    ):
        assert (result.pvalue < 0.05).mean() < 0.08


def test_columns_that_are_derived_from_others_show_no_copies():
    height, weight = (draws(2, 50_000) * [[9], [13]] + [[170], [75]]).round()
    index = weight / height**2 * 1e4
    table = pd.DataFrame({"h": height, "w": weight, "over": index > 25, "obese": index > 30})
    assert set(ff.pairwise(table).row_model.ravel()) == {"independent"}
