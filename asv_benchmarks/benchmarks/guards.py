"""What speed must not be bought with: power, and the time to import."""

import numpy as np

import fsic_fast as ff

from .baselines import TESTS

N_TRIALS = 100


def _pairwise(x: np.ndarray, y: np.ndarray, **options: object) -> float:
    return ff.pairwise(x, y, **options).pvalue[0, 0]


PVALUES = {
    name: lambda x, y, test=test, **options: test(x, y, **options).pvalue
    for name, test in {
        "independence_test": ff.independence_test,
        "nfsic": ff.nfsic,
        **TESTS,
    }.items()
} | {"pairwise": _pairwise}


class Power:
    """A weak wave, which no test finds every time."""

    params = tuple(PVALUES)
    param_names = ("test",)
    # asv flags a rise, so this tracks the misses.
    unit = "1 - power"
    timeout = 300

    def track_misses(self, name: str) -> float:
        pvalues = []
        for rng in np.random.default_rng(0).spawn(N_TRIALS):
            x, e = rng.standard_normal((2, 600))
            pvalues.append(PVALUES[name](x, 0.22 * np.sin(2 * x) + e, rng=rng, workers=1))
        return float(np.mean(np.array(pvalues) > 0.05))


def timeraw_import() -> str:
    return "import fsic_fast"
