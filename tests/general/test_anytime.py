"""`anytime_pvalue`."""

import pickle

import numpy as np
import pytest
from scipy import integrate, stats

import fsic_fast as ff
from asv_benchmarks.validation.drift import looks
from fsic_fast._general._tail._anytime import PRIOR_ROWS, log_evalue


def test_it_is_the_likelihood_ratio_of_a_mean_under_normal_priors():
    n, z = 900, 3.7

    def ratio(m):
        means = np.linspace(-8, 8, 4001) / m**0.5
        likelihoods = np.exp(means * z * n**0.5 - n * means**2 / 2)
        return integrate.trapezoid(likelihoods * stats.norm.pdf(means, 0, m**-0.5), means)

    found = log_evalue(np.zeros(1), stats.chi2.logsf([z**2], 1), np.ones(1), n)
    assert found == pytest.approx(np.log(np.mean(list(map(ratio, PRIOR_ROWS)))), rel=1e-6)


def test_many_looks_raise_few_false_alarms():
    streams = [looks(rng, 60, 40) for rng in np.random.default_rng(0).spawn(30)]
    plain, anytime = (np.min(streams, axis=2) <= 0.05).mean(axis=0)
    assert anytime <= 0.04 < 0.15 < plain
    assert all((own[1] >= own[0]).all() for own in streams)


def test_it_finds_a_faint_slope():
    streams = np.random.default_rng(0).spawn(10)
    assert np.mean([looks(rng, 6, 5000, 0.035)[1].min() <= 0.05 for rng in streams]) >= 0.8


@pytest.mark.parametrize("width", [1, 3])
def test_it_survives_merging_saving_and_pickling(tmp_path, width):
    x, noise = np.random.default_rng(0).standard_normal((2, 6000, width))
    y = 0.08 * x + noise
    whole, first, second = (ff.IndependenceAccumulator(x[:2000], y[:2000]) for _ in range(3))
    expected = whole.update(x, y).result()
    first.update(x[:2500], y[:2500]).save(tmp_path / "first.npz")
    merged = ff.IndependenceAccumulator.load(tmp_path / "first.npz") + second.update(
        x[2500:], y[2500:]
    )
    assert expected.pvalue < expected.anytime_pvalue < 0.01
    restored = pickle.loads(pickle.dumps(merged.result()))
    assert restored.anytime_pvalue == pytest.approx(expected.anytime_pvalue, rel=1e-3)


@pytest.mark.parametrize("n", [300, 30_000])
@pytest.mark.parametrize("option", ["rows", "given", "weights"])
def test_every_single_test_has_it(n, option):
    x, noise, z = np.random.default_rng(0).standard_normal((3, n))
    options = {option: {"rows": None, "given": z > 0, "weights": 1 + (z > 0)}[option]}
    result = ff.independence_test(x, x / 2 + noise, **options)
    assert result.pvalue <= result.anytime_pvalue < 1e-4
    assert ff.independence_test(x, noise, **options).anytime_pvalue == 1
