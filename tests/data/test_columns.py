"""Kinds of columns and containers: each gives the result of its plain form."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse, stats

import fsic_fast as ff
from fsic_fast.sklearn import nfsic_score
from tests.helpers import assert_same_estimates

N = 300
RNG = np.random.default_rng(0)
CODES = RNG.choice(5, N, p=[0.1, 0.15, 0.2, 0.25, 0.3])
Y = np.cos(2 * CODES) + RNG.standard_normal(N)
GRADES = ["poor", "fair", "good", "fine", "best"]
TEXT = np.array(GRADES, dtype=object)[CODES]
VECTORS = RNG.standard_normal((N, 3))
MONTHS = pd.period_range("2001-01", periods=N, freq="M")


def ordered(codes, levels=GRADES):
    return pd.Series(pd.Categorical.from_codes(codes, levels, ordered=True))


def arrow_ordered():
    return pa.DictionaryArray.from_arrays(CODES.astype("int8"), GRADES, ordered=True)


def arrow_backed(array):
    return pd.Series(pd.arrays.ArrowExtensionArray(array))


def fixed_lists(vectors=VECTORS):
    return pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])


FORMS = {
    "Arrow-backed categories": (arrow_backed(pa.array(TEXT).dictionary_encode()), TEXT),
    "a dictionary that repeats a label": (
        pa.DictionaryArray.from_arrays(CODES + 5 * (np.arange(N) % 2), 2 * GRADES),
        TEXT,
    ),
    "a bare Categorical": (pd.Categorical(CODES), CODES.astype(str)),
    "a CategoricalIndex": (pd.CategoricalIndex(CODES), CODES.astype(str)),
    "periods": (pd.Series(MONTHS), MONTHS.to_timestamp().to_numpy()),
    "a list of periods": (list(MONTHS), MONTHS.to_timestamp().to_numpy()),
    "a RecordBatch": (pa.record_batch({"a": TEXT, "b": Y**2}), pa.table({"a": TEXT, "b": Y**2})),
    "an Enum": (pl.Series(list(TEXT), dtype=pl.Enum(GRADES)), ordered(CODES)),
    "an ordered dictionary": (arrow_ordered(), ordered(CODES)),
    "ordered and Arrow-backed": (arrow_backed(arrow_ordered()), ordered(CODES)),
    "Arrow vectors": (pa.table({"e": fixed_lists()}), VECTORS),
    "sliced Arrow vectors": (fixed_lists(np.vstack([VECTORS[:7], VECTORS]))[7:], VECTORS),
    "polars vectors": (pl.DataFrame({"e": VECTORS}), VECTORS),
    "Arrow-backed vectors": (arrow_backed(fixed_lists()).to_frame("e"), VECTORS),
    "arrays in pandas cells": (pd.Series(list(VECTORS), index=np.arange(N) % 7), VECTORS),
    "names that spell alike": (pd.DataFrame({1: Y**2, "1": CODES}), np.c_[Y**2, CODES]),
}


def in_batches(x, y, rng):
    x = pa.table(x) if isinstance(x, pa.RecordBatch) else x
    return ff.nfsic_stream([(x[:100], y[:100]), (x[100:], y[100:])], rng=rng)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("test", [ff.nfsic, ff.independence_test, ff.pairwise, in_batches])
def test_forms_give_the_result_of_their_plain_form(test, form):
    given, plain = FORMS[form]
    np.testing.assert_allclose(
        test(given, Y, rng=0).statistic, test(plain, Y, rng=0).statistic, rtol=1e-6
    )


@pytest.mark.parametrize("library", [pa.table, pl.DataFrame, lambda table: table.to_pandas()])
def test_vectors_are_named_and_a_missing_one_is_a_missing_row(library):
    cells = [None, *VECTORS[1:].tolist()]
    frame = library(pa.table({"a": TEXT, "e": pa.array(cells, pa.list_(pa.float64(), 3))}))
    result = ff.pairwise(frame, Y)
    assert result.columns_x == ("a", "e[0]", "e[1]", "e[2]")
    plain = np.vstack([np.full(3, np.nan), VECTORS[1:]])
    np.testing.assert_allclose(result.statistic[1:], ff.pairwise(plain, Y).statistic, rtol=1e-4)
    with pytest.raises(ValueError, match=r"missing value in row 0, column 'e\[0\]'"):
        ff.hsic(frame, Y)


def test_names_that_spell_alike_stay_apart():
    frame = pd.DataFrame({1: Y, "1": CODES})
    locations = ff.random_locations(frame, Y, rng=0)
    assert locations.columns_x == ("1", "'1'")
    assert_same_estimates(
        ff.nfsic(frame[["1", 1]], Y, locations=locations), ff.nfsic(frame, Y, locations=locations)
    )


def test_the_power_of_ordered_categories_is_near_that_of_numbers():
    rng, found = np.random.default_rng(1), np.zeros((2, 3))
    for seed in range(100):
        level, noise = rng.integers(9, size=200), rng.standard_normal(200)
        grades = ordered(level, list("qwertyuio"))
        cases = [(level, 0.09 * level), (grades, 0.09 * level), (grades, 0.9 * (level % 2))]
        for index, (x, mean) in enumerate(cases):
            general = ff.independence_test(x, mean + noise, method="asymptotic", rng=seed)
            found[:, index] += np.r_[general.pvalue, ff.pairwise(x, mean + noise).pvalue[0]] <= 0.05
    as_numbers, as_ordered, zigzag = found.T / 100
    assert (as_ordered >= as_numbers - 0.1).all()
    assert (zigzag > 0.85).all()


def test_ordered_levels_are_named_and_saved(tmp_path):
    result = ff.nfsic(ordered(CODES).rename("grade"), Y, rng=0)
    assert result.locations.columns_x == tuple(f"grade>={grade}" for grade in GRADES)
    levels = [GRADES[int(row.sum()) - 1] for row in result.locations.v.round()]
    assert sorted(place["x"]["grade"] for place in result.where()) == sorted(levels)
    result.locations.save(tmp_path / "saved")
    loaded = ff.Locations.load(tmp_path / "saved")
    # The locations know the order, so later batches may be plain text.
    assert_same_estimates(
        ff.nfsic(TEXT, Y, locations=loaded), ff.nfsic(ordered(CODES), Y, locations=result.locations)
    )


def test_many_ordered_levels_are_merged_with_their_neighbours():
    level = np.arange(N) // 2
    x, y = ordered(level, range(150)), level + 50 * Y
    with pytest.warns(RuntimeWarning, match="neighbours are merged"):
        assert ff.nfsic(x, y, rng=0).pvalue < 1e-4
    # The general test ranks them all.
    assert ff.independence_test(x, y, rng=0).pvalue < 1e-8


def test_ordered_columns_in_a_screen_give_one_symmetric_entry():
    frame = pd.DataFrame({"a": ordered(CODES), "y": Y, "b": ordered(CODES[::-1]), "t": TEXT})
    result = ff.pairwise(frame)
    np.testing.assert_array_equal(result.qvalue, result.qvalue.T)
    assert np.isnan(result.pvalue.diagonal()).all()
    assert result.n_samples.shape == (4, 4)
    views = [ff.pairwise(view, Y).statistic.item() for view in (CODES, TEXT)]
    assert result.statistic[0, 1] == pytest.approx(max(views + np.log([0.8, 0.2])), rel=1e-4)


def test_a_screen_explains_blanks_and_pairs_with_no_common_rows():
    is_early = np.arange(N) < 150
    frame = pd.DataFrame({"early": np.where(is_early, Y, np.nan), "y": Y})
    frame = frame.assign(late=np.where(is_early, np.nan, Y), flag=np.where(CODES, "yes", None))
    result = ff.pairwise(frame)
    assert f"its {np.sum(CODES == 0)} blanks count as missing" in result.reasons["flag"]
    assert "1 pair with under 4 rows in common, such as early and late" in repr(result)


class Stretched(ff.Gaussian):
    def __init__(self, factor):
        super().__init__(2.0 * factor)
        self.factor = factor


def test_a_subclass_of_a_kernel_pickles_and_is_not_saved(tmp_path):
    locations = ff.random_locations(Y, Y, kernel_x=Stretched(3), rng=0)
    copy = pickle.loads(pickle.dumps(locations))
    assert (copy, copy.kernel_x.factor, copy.kernel_x.bandwidth) == (locations, 3, 6)
    for saved in (locations, ff.NFSICAccumulator(locations)):
        with pytest.raises(ValueError, match=r"cannot save.*use a built-in kernel, or pickle"):
            saved.save(tmp_path / "saved")


def test_a_whole_float_counts_resamples():
    as_float, as_integer = (
        ff.fsic(CODES, Y, method=stats.PermutationMethod(n_resamples=count), rng=0).pvalue
        for count in (1e3, 1000)
    )
    assert as_float == as_integer
    with pytest.raises(TypeError, match="n_resamples"):
        ff.fsic(CODES, Y, method=stats.PermutationMethod(n_resamples=99.5))


def hashed_words(n=2000, width=2**23):
    """Each row has one of five common words, and four rare ones; y follows the last common one."""
    rng = np.random.default_rng(0)
    words = np.c_[1000 * rng.integers(5, size=n), rng.integers(5000, width, size=(n, 4))]
    x = sparse.csr_array((np.ones(5 * n), words.ravel(), 5 * np.arange(n + 1)), shape=(n, width))
    return x, 2.0 * (words[:, 0] == 4000) + rng.standard_normal(n)


def test_tuning_on_very_wide_sparse_rows_follows_the_stored_values(tmp_path):
    x, y = hashed_words()
    ff.nfsic(Y, Y, rng=0)
    tracemalloc.start()
    result = ff.nfsic(x, y, rng=0)
    assert "x[4000]" in repr(result)
    result.locations.save(tmp_path / "saved")
    streamed = ff.nfsic_stream([(x[:900], y[:900]), (x[900:], y[900:])], rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # One dense row would take 64 MiB, and the search's own 2,048 columns take a few copies of 16.
    assert peak < 128 * 2**20
    assert max(result.pvalue, streamed.pvalue) < 1e-6
    assert ff.Locations.load(tmp_path / "saved") == result.locations


def test_narrowed_locations_speak_of_all_columns():
    x, y = hashed_words(400, 2**17)
    tuned = ff.optimize_locations(x[:200], y[:200], rng=0)
    assert (tuned.v.shape, len(tuned.columns_x)) == ((10, 2**17), 2**17)
    rebuilt = ff.Locations(tuned.v, tuned.w, tuned.kernel_x, tuned.kernel_y)
    assert_same_estimates(*(ff.nfsic(x, y, locations=found) for found in (tuned, rebuilt)))
    x.data[-1] = np.nan
    with pytest.raises(ValueError, match=f"missing value in row 399, column {x.indices[-1]}"):
        ff.nfsic(x, y, locations=tuned)
    assert ff.nfsic(x, y, locations=tuned, nan_policy="omit").n_omitted == 1


def test_a_column_of_vectors_is_one_feature_to_scikit_learn():
    scores, pvalues = nfsic_score(pl.DataFrame({"a": CODES, "e": VECTORS, "b": Y**2}), Y)
    each = ff.pairwise(np.c_[CODES, VECTORS, Y**2], Y).statistic[:, 0]
    np.testing.assert_allclose(scores, [each[0], each[1:4].max() - np.log(3), each[4]], rtol=1e-4)
    assert pvalues[0] < 1e-6 < pvalues[1]


def test_text_that_cannot_be_placed_in_a_known_order_gets_a_warning():
    locations = ff.random_locations(ordered(CODES), Y, rng=0)
    with pytest.warns(RuntimeWarning, match="no order here to place 'so-so' by"):
        ff.nfsic(np.where(CODES == 2, "so-so", TEXT), Y, locations=locations)
