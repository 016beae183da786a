"""PCMCI with our test, beside tigramite's own. `make causal-peers` runs it where tigramite is."""

import time
import warnings
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits
from tigramite.data_processing import DataFrame
from tigramite.independence_tests.cmiknn import CMIknn
from tigramite.independence_tests.parcorr import ParCorr
from tigramite.pcmci import PCMCI

from fsic_fast import causal

N_ROWS, N_SERIES, MAX_LAG, ALPHA = 500, 4, 2, 0.01
# The cause, the effect, the lag and the shape of each link between two series.
LINKS = (
    (0, 1, 1, lambda v: 0.5 * v),
    (1, 2, 2, lambda v: 0.5 * np.abs(v) - 0.5),
    (0, 3, 1, lambda v: 0.7 * np.cos(2 * v)),
)


def series(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return autoregressive series with those links, and which lagged links are true."""
    rows = rng.standard_normal((N_ROWS, N_SERIES))
    truth = np.zeros((N_SERIES, N_SERIES, MAX_LAG + 1), bool)
    truth[range(N_SERIES), range(N_SERIES), 1] = True
    for now in range(MAX_LAG, N_ROWS):
        rows[now] += 0.5 * rows[now - 1]
        for cause, effect, lag, shape in LINKS:
            rows[now, effect] += shape(rows[now - lag, cause])
            truth[cause, effect, lag] = True
    return rows, truth


def searched(test: object, rng: np.random.Generator) -> tuple[float, float]:
    """Return the F1 of the lagged links, and the seconds."""
    rows, truth = series(rng)
    start = time.perf_counter()
    found = PCMCI(DataFrame(rows), test).run_pcmci(tau_min=1, tau_max=MAX_LAG, pc_alpha=0.05)
    links = found["p_matrix"] <= ALPHA
    return 2 * (links & truth).sum() / (links.sum() + truth.sum()), time.perf_counter() - start


def one_test(test: Any) -> float:
    """Return the seconds of the second of two tests, as the first may compile code."""
    test.set_dataframe(DataFrame(series(np.random.default_rng(0))[0]))
    for effect in (1, 3):
        start = time.perf_counter()
        test.run_test([(0, -1)], [(effect, 0)], [(effect, -1), (0, -2)], tau_max=MAX_LAG)
    return time.perf_counter() - start


def main() -> None:
    # A whole search with CMIknn takes many minutes.
    tests = {"fsic_fast": causal.tigramite_test, "ParCorr": ParCorr}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name, make in tests.items():
            found = [searched(make(), rng) for rng in np.random.default_rng(2017).spawn(10)]
            print("{}: F1 {:.2f}, {:.2f} s a search".format(name, *np.mean(found, axis=0)))
        tests["CMIknn"] = lambda: CMIknn(sig_blocklength=1, workers=1, seed=0)
        for name, make in tests.items():
            print(f"{name}: {1000 * one_test(make()):.1f} ms a test")


if __name__ == "__main__":
    main()
