"""No result depends on the width of the default integer: 32 bits in NumPy 1 on Windows."""

import pytest

from tests.helpers import run_python

CALLS = """
import sys, warnings
import numpy as np
import fsic_fast as ff

warnings.simplefilter("ignore")
rng, n = np.random.default_rng(0), int(sys.argv[1])
x = rng.standard_normal((n, 4))
y = x[:, 0] * x[:, 1] + x[:, 2] + rng.standard_normal(n)
pairs, labels = np.arange(n) // 2, np.array(list("abcde"))[rng.integers(5, size=n)]
gaps = np.where(rng.random((n, 4)) < 0.1, np.nan, x)
batches = [(gaps[i::2], y[i::2]) for i in range(2)]
results = [
    ff.independence_test(x, y, rng=0),
    ff.independence_test(labels, y > 0, rng=0),
    ff.independence_test(x[:, 2], y, given=np.c_[pairs, pairs[::-1]]),
    ff.independence_test(x[:, 2], y, given=x[:, 0], rows=ff.Groups(pairs)),
    ff.independence_test(x[:, 2].cumsum(), y, rows=ff.TimeSeries(1, 7)),
    ff.independence_stream(batches, nan_policy="omit"),
    ff.pairwise(gaps, labels),
    ff.pairwise(gaps, y, given=labels),
    ff.groupwise(x[:, 2], y, labels, rng=0),
    ff.nfsic(gaps, y, nan_policy="omit", rng=0),
    ff.nfsic_stream(batches, nan_policy="omit", rng=0),
    ff.hsic(x, y, approximation="nystrom", rng=0),
    ff.rdc(x, y, rng=0),
]
for result in results:
    print(result, result.statistic)
"""


# Past 46,341 rows, the product of two counts overflows.
@pytest.mark.slow
@pytest.mark.parametrize("n_rows", ["600", "100000"])
def test_results_are_the_same_with_32_bits(n_rows):
    narrow = run_python("-c", f"import tests.narrow_integers\n{CALLS}", n_rows)
    assert narrow == run_python("-c", CALLS, n_rows)
    assert "Strong evidence" in narrow
