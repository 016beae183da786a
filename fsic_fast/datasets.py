"""The synthetic problems of Jitkrittum, Szabó and Gretton (2017).

Each function returns ``(x, y)``, two matrices with `n_samples` rows. `rng` is a seed or
a ``numpy.random.Generator``.
"""

import numpy as np

from fsic_fast._data._options import check_count, check_non_negative, check_rng
from fsic_fast._typing import Floats, Seed

__all__ = ["make_gsign", "make_sg", "make_sin"]


def make_sg(n_samples: int, *, n_features: int = 1, rng: Seed = None) -> tuple[Floats, Floats]:
    """Same Gaussian: x and y are independent and standard normal, `n_features` columns each.

    Examples
    --------
    >>> from fsic_fast.datasets import make_sg
    >>> x, y = make_sg(100, n_features=3, rng=0)
    >>> x.shape, y.shape
    ((100, 3), (100, 3))
    """
    shape = check_count("n_samples", n_samples, 0), check_count("n_features", n_features, 1)
    rng = check_rng(rng)
    return rng.standard_normal(shape), rng.standard_normal(shape)


def make_sin(n_samples: int, *, frequency: float = 1, rng: Seed = None) -> tuple[Floats, Floats]:
    """Sinusoid: the density is proportional to 1 + sin(ωx)·sin(ωy) on (−π, π)².

    Both margins are uniform. A higher `frequency` ω makes the dependence more local.

    Examples
    --------
    >>> from fsic_fast.datasets import make_sin
    >>> x, y = make_sin(100, frequency=4, rng=0)
    >>> x.shape, y.shape
    ((100, 1), (100, 1))
    """
    n_samples = check_count("n_samples", n_samples, 0)
    frequency, rng = check_non_negative("frequency", frequency), check_rng(rng)
    x, y = rng.uniform(-np.pi, np.pi, (2, n_samples, 1))
    # The densities at y and at -y add up to a constant, so a biased flip of sign is exact.
    keep = rng.uniform(-1, 1, x.shape) < np.sin(frequency * x) * np.sin(frequency * y)
    return x, np.where(keep, y, -y)


def make_gsign(n_samples: int, *, n_features: int = 1, rng: Seed = None) -> tuple[Floats, Floats]:
    """Gaussian sign: ``y = |e|·∏ sign(xᵢ)``, for standard normal e and `n_features` columns of x.

    y depends on all columns together, and on no smaller set of them.

    Examples
    --------
    >>> from fsic_fast.datasets import make_gsign
    >>> x, y = make_gsign(100, n_features=3, rng=0)
    >>> x.shape, y.shape
    ((100, 3), (100, 1))
    """
    x, noise = make_sg(n_samples, n_features=n_features, rng=rng)
    return x, np.abs(noise[:, :1]) * np.sign(x).prod(axis=1, keepdims=True)
