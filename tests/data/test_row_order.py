"""No false finding from the order of the rows, and no missed one from their number."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import fsic_fast as ff
from fsic_fast.sklearn import nfsic_score
from tests.helpers import assert_size, sampled

N = 200
COLUMNS = {
    "numbers": lambda rng, n: rng.standard_normal(n),
    "counts": lambda rng, n: rng.poisson(1, n),
    "flags": lambda rng, n: rng.random(n) < 0.2,
    "dates": lambda rng, n: np.datetime64("2020-01-01") + rng.integers(900, size=n),
    "balanced labels": lambda rng, n: np.char.add("k", (rng.permutation(n) % 50).astype(str)),
    "ids": lambda rng, n: np.char.add("id", rng.integers(n, size=n).astype(str)),
    "categories": lambda rng, n: pd.Categorical(rng.integers(n, size=n)),
    "ordered": lambda rng, n: pd.Categorical(rng.integers(90, size=n), ordered=True),
    "sparse": lambda rng, n: rng.integers(3, size=n) * rng.random(n).round(),
}
ORDERS = {
    "as drawn": lambda column: np.arange(len(column)),
    "ascending": lambda column: column.argsort(kind="stable"),
    "descending": lambda column: column.argsort(kind="stable")[::-1],
    "rarest first": lambda column: (
        column.groupby(column, observed=True).transform("size").argsort(kind="stable")
    ),
}


def streamed(x, y, **options):
    return ff.nfsic_stream([(x[:77], y[:77]), (x[77:], y[77:])], **options)


def accumulated(x, y, rng):
    return ff.NFSICAccumulator(ff.random_locations(x, y, rng=rng)).update(x, y).result()


TESTS = {
    "independence_test": ff.independence_test,
    "nfsic": partial(ff.nfsic, n_locations=3),
    "nfsic at random": partial(ff.nfsic, locations="random"),
    "fsic": ff.fsic,
    "hsic": ff.hsic,
    "nystrom": partial(ff.hsic, approximation="nystrom", n_components=32),
    "fourier": partial(ff.hsic, approximation="fourier", n_components=32),
    "rdc": ff.rdc,
    "pairwise": ff.pairwise,
    "stream": partial(streamed, n_locations=3),
    "stream at random": partial(streamed, locations="random", n_train=20),
    "accumulator": accumulated,
}


def independent_sides(kinds, order, leader, rng, n=N):
    """Draw the sides apart, then order the rows by one of them."""
    columns = [pd.Series(COLUMNS[kind](rng, n)) for kind in kinds]
    rows = np.asarray(ORDERS[order](columns[leader]))
    columns = [column.iloc[rows].reset_index(drop=True) for column in columns]
    return [
        sparse.csr_array(column.to_numpy()[:, None]) if kind == "sparse" else column
        for kind, column in zip(kinds, columns, strict=True)
    ]


pytestmark = pytest.mark.filterwarnings("ignore:.*(categories;|nothing to test|none of the labels)")


@pytest.mark.parametrize("name", sampled(TESTS))
@pytest.mark.filterwarnings("ignore:.*labels that the first sample lacked")
def test_size_holds_in_any_order_that_follows_one_side(name):
    pvalues = []

    @settings(max_examples=5)
    @given(st.sampled_from(list(ORDERS)), st.sampled_from([0, 1]), st.integers(0, 2**32))
    def draw(order, leader, seed):
        rng = np.random.default_rng(seed)
        for kind in COLUMNS:
            for partner in (kind, rng.choice(list(COLUMNS))):
                x, y = independent_sides((kind, partner), order, leader, rng)
                pvalues.append(np.asarray(TESTS[name](x, y, rng=rng).pvalue).item())
                assert not pvalues[-1] < 1e-4, (kind, partner)

    draw()
    assert_size(pvalues, 0.05)


@pytest.mark.parametrize("test", [ff.hsic, ff.pairwise, lambda x, y: nfsic_score(x, y)[0]])
def test_no_order_of_tied_labels_changes_a_statistic(test):
    rng = np.random.default_rng(0)
    x, y = (COLUMNS["ids"](rng, N) for _ in "xy")
    # A given width, unlike the default one, is not estimated from a sample of rows.
    test = (
        partial(test, kernel_x=ff.Gaussian(1), kernel_y=ff.Gaussian(1)) if test is ff.hsic else test
    )
    first, second = (test(x[rows], y[rows]) for rows in (np.arange(N), rng.permutation(N)))
    assert getattr(first, "statistic", first) == pytest.approx(getattr(second, "statistic", second))


def test_ids_that_are_numbered_as_they_appear_are_no_finding():
    rng, pvalues = np.random.default_rng(0), []
    for seed in range(20):
        x, y = ([f"c{i:03}" for i in pd.factorize(rng.integers(5000, size=300))[0]] for _ in "xy")
        pvalues.append(ff.hsic(x, y, rng=seed).pvalue)
    assert min(pvalues) > 1e-3


def in_batches(x, y):
    return ((x[start : start + 7000], y[start : start + 7000]) for start in range(0, len(x), 7000))


def test_labels_chosen_from_a_sample_do_not_mark_its_rows():
    rng = np.random.default_rng(0)
    x, y = (pd.Series(pd.Categorical(rng.integers(10**6, size=40_000))) for _ in "xy")
    result = ff.nfsic_stream(in_batches(x, y), locations="random", rng=0)
    assert (result.n_train, result.n_samples) == (0, 40_000)
    left, right = (columns.levels[0] for columns in result.locations._schemas)
    assert not (x.astype(str).isin(left) & y.astype(str).isin(right)).any()


@pytest.mark.parametrize(("n", "n_values"), [(3000, 3), (100_000, 2), (100_000, 3), (100_000, 300)])
def test_a_stream_that_is_sorted_by_both_sides_gets_a_warning(n, n_values):
    rng = np.random.default_rng(n_values)
    x, y = rng.integers(n_values, size=n), rng.standard_normal(n)
    rows = np.lexsort((y, x))
    with pytest.warns(RuntimeWarning, match="looks sorted.*io.nfsic"):
        ff.nfsic_stream(in_batches(x[rows], y[rows]), rng=0)
    with warnings.catch_warnings(action="error"):
        assert ff.nfsic_stream(in_batches(np.sort(x), y), rng=0).pvalue > 1e-3
        warnings.filterwarnings("ignore", ".* both follow the order")
        assert (
            ff.nfsic_stream(in_batches(x[rows], y[rows]), locations="random", rng=0).pvalue > 1e-3
        )


@pytest.mark.parametrize(
    "test",
    [ff.nfsic, lambda x, y, rng: ff.nfsic_stream(in_batches(x, y), rng=rng)],
)
@pytest.mark.parametrize("signal", [lambda x: 0.012 * x, lambda x: 0.01 * x**2])
def test_a_signal_too_weak_for_tuning_is_still_found(test, signal):
    for seed in range(2):
        x, noise = np.random.default_rng(seed).standard_normal((2, 600_000))
        assert test(x, signal(x) + noise, rng=seed).pvalue < 1e-4


def test_a_stream_that_is_grouped_by_a_joint_key_gets_a_warning():
    x, y = np.random.default_rng(0).standard_normal((2, 100_000))
    rows = np.argsort(x * y > 0, kind="stable")
    with pytest.warns(RuntimeWarning, match="looks sorted"):
        ff.nfsic_stream(in_batches(x[rows], y[rows]), rng=0)
