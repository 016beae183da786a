"""A `PermutationMethod` draws its permutations from where SciPy's own tests would."""

# ruff: noqa: NPY002

import numpy as np
import pytest
from scipy import stats

import fsic_fast as ff

X, Y = np.random.default_rng(0).standard_normal((2, 40))
TESTS = [ff.independence_test, ff.hsic, ff.nfsic, ff.fsic, ff.rdc]


def pvalues_after_seeds(test, method, **options):
    state, pvalues = np.random.get_state(), []
    for seed in (0, 0, 1):
        np.random.seed(seed)
        pvalues.append(test(X, Y, method=method, **options).pvalue)
    np.random.set_state(state)
    return pvalues


@pytest.mark.parametrize("test", [stats.pearsonr, *TESTS])
@pytest.mark.parametrize("options", [{}, {"random_state": np.random}])
def test_the_global_seed_decides_where_there_is_no_other(test, options):
    first, again, other = pvalues_after_seeds(test, stats.PermutationMethod(499, **options))
    assert first == again != other


@pytest.mark.parametrize("test", TESTS)
def test_any_other_seed_comes_first(test):
    method = stats.PermutationMethod
    assert len(set(pvalues_after_seeds(test, method(199), rng=0))) == 1
    assert len(set(pvalues_after_seeds(test, method(199, random_state=0)))) == 1
