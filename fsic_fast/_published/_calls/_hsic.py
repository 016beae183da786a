"""HSIC: exact, or with Nyström or Fourier features."""

from typing import Literal

import numpy as np

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._data._options import check_choice, check_count, check_rng, check_workers
from fsic_fast._data._pair import Pair, as_pair
from fsic_fast._data._row_dependence._warning import serial_pair, warn_if_serial
from fsic_fast._inference._method import Method, PValueMethod
from fsic_fast._inference._result import IndependenceResult
from fsic_fast._published._features._approximations import draw_features
from fsic_fast._published._features._kernels import KernelLike
from fsic_fast._published._features._maps import FeatureRows, cross_moments
from fsic_fast._published._features._random_locations import draw_side
from fsic_fast._published._nulls import HSICNull
from fsic_fast._published._statistics._exact_hsic import exact_hsic
from fsic_fast._published._statistics._feature_hsic import feature_hsic
from fsic_fast._published._statistics._hsic import HSIC
from fsic_fast._typing import Data, NanPolicy, Seed

# The largest count keeps the sums, three square matrices, to 100 MB.
DEFAULT_HSIC_COMPONENTS, MAX_HSIC_COMPONENTS = 128, 2048
# The exact statistic takes minutes at this size.
MAX_EXACT_ROWS = 200_000


def hsic(
    x: Data,
    y: Data,
    *,
    kernel_x: KernelLike | None = None,
    kernel_y: KernelLike | None = None,
    approximation: Literal["nystrom", "fourier"] | None = None,
    n_components: int | None = None,
    method: Method = None,
    nan_policy: NanPolicy = "raise",
    rng: Seed = None,
    workers: int | None = None,
) -> IndependenceResult:
    """On independent rows, test x and y with the Hilbert-Schmidt independence criterion.

    The statistic is ⟨HKH, HLH⟩/n², for the kernel matrices K and L and the centring
    matrix H. It suits weak dependence that is spread over the whole space.

    Parameters
    ----------
    x, y : array_like, frame or sparse matrix
        Paired, independent observations, one in each row.
    kernel_x, kernel_y : kernel or callable, optional
        By default a `Gaussian` of median width, on columns scaled by their spread.
        A callable k(A, B) must be symmetric and positive semi-definite.
    approximation : {None, "nystrom", "fourier"}
        None is exact: quadratic time, linear memory, at most 200,000 rows. The others
        take linear time.
    n_components : int, optional
        The landmarks or frequencies of an approximation: 128 by default, at most 2,048.
    method : None, "asymptotic" or scipy.stats.PermutationMethod
        None picks a valid null: a weighted sum of χ² where that holds, else
        permutations, else a conservative tail.
    nan_policy, rng, workers
        As for `nfsic`. The exact statistic does not depend on `rng`, but default widths
        come from 512 rows, so it changes slightly with the order of more rows than that.

    Returns
    -------
    IndependenceResult

    Examples
    --------
    >>> from fsic_fast import datasets, hsic
    >>> x, y = datasets.make_gsign(1000, n_features=2, rng=0)
    >>> hsic(x, y, rng=0).pvalue < 0.001
    True
    """
    check_choice("approximation", approximation, (None, "nystrom", "fourier"))
    if n_components is not None and approximation is None:
        raise ValueError('n_components needs approximation="nystrom" or "fourier"')
    count = DEFAULT_HSIC_COMPONENTS if n_components is None else n_components
    count = check_count("n_components", count, 1, MAX_HSIC_COMPONENTS)
    chosen, pair = PValueMethod.of(method, rng), as_pair(x, y, nan_policy)
    n_threads, rng = check_workers(workers), check_rng(chosen.rng)

    with single_threaded_blas():
        if approximation is None:
            statistic = _exact(pair, kernel_x, kernel_y, n_threads)
        else:
            features = draw_features(pair, (kernel_x, kernel_y), approximation, count, rng)
            rows = FeatureRows(pair, *features, n_threads)
            statistic = feature_hsic(cross_moments(rows), rows, rng)
        pvalue = chosen.pvalue(HSICNull(statistic), n_threads)
    warn_if_serial(serial_pair(pair))
    return IndependenceResult._of(statistic, pvalue, pair.n_omitted)


def _exact(
    pair: Pair, kernel_x: KernelLike | None, kernel_y: KernelLike | None, n_threads: int
) -> HSIC:
    if pair.n_samples > MAX_EXACT_ROWS:
        raise ValueError(
            f"exact HSIC takes quadratic time, and at most {MAX_EXACT_ROWS:,} rows; got "
            f'{pair.n_samples:,}. Use approximation="nystrom"'
        )
    # The rows that are sampled for widths and spectra are fixed, so that calls agree.
    rng = np.random.default_rng(0)
    kernels = (
        draw_side(pair, pair.x, 1, kernel_x, rng)[1],
        draw_side(pair, pair.y, 1, kernel_y, rng)[1],
    )
    return exact_hsic(pair, kernels, rng, n_threads)
