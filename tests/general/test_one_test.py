"""The general test gives one answer, whichever call runs it and however its input is spelled."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fsic_fast as ff
from asv_benchmarks.validation.cliffs import WAVE_CALLS, wave
from fsic_fast._data._each_column import as_columns
from fsic_fast._data._pair import as_pair
from fsic_fast._data._samples import MAX_SAMPLED
from fsic_fast._general import _pipeline
from fsic_fast._general._calls._pairwise import ScreenCall
from fsic_fast._general._design import Design, DesignOptions
from fsic_fast._general._features._weights import SAME_KIND_BONUS
from fsic_fast._general._rows._null import CellNull
from fsic_fast._general._sums._planning import plan_grid
from fsic_fast._general._tail._grid import GridStatistic

from .parts import cells_of_groups, grid_features

pytestmark = pytest.mark.filterwarnings("error")
seeds = st.integers(0, 2**32 - 1)


def reference_screen(table, monkeypatch):
    """Run the NumPy pipeline on independent rows, without its hand-over to the kernels."""
    monkeypatch.setattr(CellNull, "look_independent", lambda *_: False)
    design = Design.of(DesignOptions(len(table)))
    return ScreenCall([as_columns(table, "x")], design, False, "omit", 1).run_whole(False)


@pytest.mark.parametrize("n", [300, 3000])
def test_the_compiled_screen_equals_the_reference(n, monkeypatch):
    rng = np.random.default_rng(n)
    x, *noise = rng.standard_normal((6, n))
    size, label = 4 / n**0.5, rng.integers(4, size=n)
    table = pd.DataFrame(
        {
            "x": x + size * (label == 1),
            "trend": size * x + noise[0],
            "bend": size * x**2 + noise[1],
            "wave": 2 * size * np.sin(6 * x) + noise[2],
            "flag": size * x + noise[3] > 0.5,
            "steps": np.round(size * x + noise[4]),
            "label": pd.Categorical(label),
        }
    )
    compiled, reference = ff.pairwise(table), reference_screen(table, monkeypatch)
    np.testing.assert_allclose(compiled.log_pvalue, reference.log_pvalue, rtol=0.02, atol=0.02)


@pytest.mark.parametrize("widths", [(1, 1), (1, 4), (3, 2)])
def test_each_cell_of_the_compiled_grid_equals_the_reference(widths):
    rng, n = np.random.default_rng(0), 2000
    x, y = (rng.standard_normal((n, width)) for width in widths)
    y[:, 0] += 0.2 * np.sin(3 * x[:, 0])
    pair = as_pair(x, y, "raise")
    plan = plan_grid(pair, pair, n)
    compiled = GridStatistic(plan.summarise(plan.sums(pair, 1, will_merge=False), None), n)
    weighted = compiled.grid.cells(compiled.summary.covariances)[1]

    sides = list(zip((compiled.x, compiled.y), compiled.summary[:2], strict=True))
    kinds = [side.groups.kinds[own.groups] for own, side in sides]
    weights = np.outer(compiled.x.weights, compiled.y.weights)
    weights *= np.where(np.equal.outer(*kinds), SAME_KIND_BONUS, 1)
    reference = cells_of_groups(
        grid_features(plan, pair), [(side.groups, own.groups) for own, side in sides]
    )
    expected = np.log(weights / weights.sum()) - weighted
    assert expected.min() < -10
    np.testing.assert_allclose(reference.log_pvalues, expected, rtol=0.03, atol=0.05)


@pytest.mark.parametrize("design", ["given", "rows"])
def test_the_answer_does_not_jump_where_ranks_come_from_a_sample(design):
    rng, n = np.random.default_rng(0), MAX_SAMPLED + 1
    labels = rng.integers(400, size=n)
    x, y = rng.standard_normal((2, n)) + rng.standard_normal((2, 400))[:, labels]
    y += 0.08 * x

    def log_pvalue(rows):
        own = pd.Categorical(labels[rows]) if design == "given" else ff.Groups(labels[rows])
        return ff.independence_test(x[rows], y[rows], **{design: own}).log_pvalue

    assert log_pvalue(slice(n - 1)) == pytest.approx(log_pvalue(slice(n)), rel=0.03)


@pytest.mark.parametrize("call", WAVE_CALLS.values(), ids=WAVE_CALLS)
def test_every_call_sees_a_wave(call):
    rngs = np.random.default_rng(0).spawn(8)
    assert sum(call(*wave(0.4, 1000, rng), rng) <= 0.05 for rng in rngs) >= 7


@pytest.mark.parametrize("width", [4, 5, 12, 13])
def test_the_answer_does_not_jump_as_the_detail_thins_out(width):
    rng, groups = np.random.default_rng(0), np.arange(2000) // 10
    x = rng.standard_normal((2000, width + 1)) + rng.standard_normal((200, width + 1))[groups]
    y = 0.2 * x[:, 0] + rng.standard_normal(2000)
    narrow, wide = (
        ff.independence_test(own, y, rows=ff.Groups(groups)).log_pvalue for own in (x[:, :-1], x)
    )
    assert narrow == pytest.approx(wide, rel=0.05)


@pytest.mark.parametrize("options", ["given", "rows"])
def test_the_detail_gives_one_answer_in_a_step_of_its_own_or_not(options, monkeypatch):
    rng, groups = np.random.default_rng(0), np.arange(2000) // 10
    x, y = wave(0.5, 2000, rng)
    y += rng.standard_normal(200)[groups]
    design = {options: rng.random(2000) if options == "given" else ff.Groups(groups)}
    with warnings.catch_warnings(action="ignore"):
        along = ff.independence_test(x, y, **design)
        monkeypatch.setattr(_pipeline, "MAX_ROWS_WITH_DETAIL", 0)
        apart = ff.independence_test(x, y, **design)
    assert apart.log_pvalue == pytest.approx(along.log_pvalue, rel=1e-4)
    assert (apart.kind, apart.columns) == (along.kind, along.columns)
    assert apart.effect_size == pytest.approx(along.effect_size, abs=1e-3)


@pytest.mark.parametrize("n", [5000, 5001])
@pytest.mark.parametrize("option", ["given", "rows"])
def test_a_fast_wave_is_described_as_one(n, option):
    rng, groups = np.random.default_rng(0), np.arange(n) // 10
    x = rng.random(n)
    y = 0.5 * np.sin(12 * np.pi * x) + rng.standard_normal(n)
    y += 0.4 * rng.standard_normal(n)[groups] * (option == "rows")
    design = {option: rng.random(n) < 0.5 if option == "given" else ff.Groups(groups)}
    single, screen = ff.independence_test(x, y, **design), ff.pairwise(x, y, **design)
    assert single.kind == "a wave"
    assert screen.direction.item() == 0
    for result in (single, screen):
        assert result.effect_size == pytest.approx(0.32, abs=0.06)


@pytest.mark.parametrize(
    ("n", "n_complete"), [(2000, 200), (2000, 999), (2000, 1001), (200_000, 60)]
)
@pytest.mark.parametrize("call", [ff.independence_test, ff.pairwise])
def test_omitting_rows_is_like_dropping_them(n, n_complete, call):
    rng = np.random.default_rng(0)
    (x, e), z = rng.standard_normal((2, n)), rng.random(n) < 0.5
    kept = rng.choice(n, n_complete, replace=False)
    y = np.full(n, np.nan)
    y[kept] = (x * 7 / n_complete**0.5 + e + z)[kept]
    omitted = call(x, y, given=z, nan_policy="omit").log_pvalue
    assert omitted == pytest.approx(call(x[kept], y[kept], given=z[kept]).log_pvalue, rel=0.3)


def test_flags_that_never_vary_in_one_stratum_show_nothing():
    rng = np.random.default_rng(0)
    stratum = rng.integers(30, size=300)
    x, y = (1.0 * (rng.random((300, 10)) < 0.4) * (stratum % 2 == k)[:, None] for k in (0, 1))
    x[::7] = y[::7] = y[::3] = np.nan
    assert ff.pairwise(x, y, given=pd.Categorical(stratum)).pvalue.min() > 0.1


def test_384_columns_are_tested_with_groups():
    rng, groups = np.random.default_rng(0), np.arange(2000) // 10
    x = rng.standard_normal((2000, 384)) + rng.standard_normal((200, 384))[groups]
    result = ff.independence_test(
        x, 0.3 * x[:, 300] + rng.normal(size=2000), rows=ff.Groups(groups)
    )
    assert result.pvalue < 1e-4
    assert result.columns == ("x[300]", "y")


@settings(max_examples=5)
@given(seeds)
def test_the_names_of_groups_change_nothing(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(1000, size=4000)
    x, y = rng.standard_normal((2, 4000)) + rng.standard_normal((2, 1000))[:, groups]
    renamed = rng.permutation(1000).astype(str)[groups]
    first, second = (ff.independence_test(x, y, rows=ff.Groups(own)) for own in (groups, renamed))
    assert first.log_pvalue == second.log_pvalue


@pytest.mark.filterwarnings("ignore::fsic_fast.exceptions.FSICWarning")
@settings(max_examples=5)
@given(seeds, st.permutations(range(3)))
def test_the_order_of_given_columns_changes_nothing(seed, order):
    rng = np.random.default_rng(seed)
    z = rng.standard_normal((400, 3))
    x, y = np.sin(z[:, 0] * z[:, 1]) + z[:, 2] + rng.standard_normal((2, 400))
    first, second = (ff.independence_test(x, y, given=own) for own in (z, z[:, order]))
    assert first.log_pvalue == second.log_pvalue


@pytest.mark.slow
@pytest.mark.parametrize("design", ["Groups", "a given label", "a given number"])
def test_a_million_rows_take_200_bytes_for_each_value(design):
    rng, groups = np.random.default_rng(0), np.arange(10**6) // 100
    x, y, z = rng.standard_normal((3, 10**6)) + rng.standard_normal((3, 10**4))[:, groups]
    order = rng.permutation(10**6)
    x, y, z, groups = x[order], y[order], z[order], groups[order]
    options = {
        "Groups": {"rows": ff.Groups(groups)},
        "a given label": {"given": pd.Categorical(groups)},
        "a given number": {"given": z},
    }[design]
    tracemalloc.start()
    ff.independence_test(x, y, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= 200 * 2 * 10**6
