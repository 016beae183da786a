"""The kernels that users choose."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fsic_fast._core._features import FeatureMap
from fsic_fast._data._options import check_count, check_non_negative
from fsic_fast._data._outliers import origin_among
from fsic_fast._data._tables import dense
from fsic_fast._published._features._kernel_base import (
    Kernel,
    for_columns,
    frozen_floats,
    positive_per_column,
)
from fsic_fast._published._features._maps import KernelFeatures, project
from fsic_fast._typing import Block, Floats, Sample

KernelFunction: TypeAlias = Callable[[Floats, Floats], ArrayLike]
KernelLike: TypeAlias = Kernel | KernelFunction

MAX_DEGREE = 32


def _plain_map(points: Floats, rate: float = 1.0, **options: Any) -> FeatureMap:
    """Return a map that neither shifts nor scales its rows."""
    count, n_columns = points.shape
    return FeatureMap(
        points, np.full(count, rate), np.zeros(n_columns), np.ones(n_columns), **options
    )


class _BandwidthKernel(Kernel):
    """A function of (a − b)/σ."""

    __slots__ = ()
    _kind: ClassVar[str]
    _rate: ClassVar[float]
    _is_normalised = True

    def __init__(self, bandwidth: ArrayLike) -> None:
        self._parameters = {"bandwidth": positive_per_column("bandwidth", bandwidth)}

    @property
    def bandwidth(self) -> float | Floats:
        bandwidth = self._parameters["bandwidth"]
        return bandwidth if bandwidth.ndim else float(bandwidth)

    def _scale(self, n_columns: int) -> Floats:
        return 1 / for_columns("bandwidth", self._parameters["bandwidth"], n_columns)

    def _at(self, locations: Floats) -> KernelFeatures:
        # Subtracting a location first keeps the digits of data with a large offset.
        centre, scale = origin_among(locations), self._scale(locations.shape[1])
        with np.errstate(over="ignore"):
            points = (locations - centre) * scale
        if not np.abs(points).max() < 1e150:
            raise ValueError(
                "the kernel overflows: the locations are over 1e150 widths apart, and hold a "
                f"value of size {np.abs(locations).max():.3g}"
            )
        rates = np.full(len(points), self._rate)
        return KernelFeatures(FeatureMap(points, rates, centre, scale, kind=self._kind))


class Gaussian(_BandwidthKernel):
    """The kernel exp(−‖a − b‖² / 2σ²).

    Parameters
    ----------
    bandwidth : float or array_like of shape (d,)
        σ in the units of the data: one number, or one for each column.

    Examples
    --------
    >>> from fsic_fast import Gaussian, datasets, hsic
    >>> x, y = datasets.make_sin(500, rng=0)
    >>> hsic(x, y, kernel_x=Gaussian(1.0), rng=0).pvalue < 0.001
    True
    """

    __slots__ = ()
    _kind, _rate = "gaussian", 0.5

    def _frequencies(self, n_columns: int, count: int, rng: np.random.Generator) -> Floats:
        return rng.standard_normal((n_columns, count)) * self._scale(n_columns)[:, None]


class Laplacian(_BandwidthKernel):
    """The kernel exp(−‖a − b‖₁ / σ), with `bandwidth` σ as for `Gaussian`.

    Examples
    --------
    >>> from fsic_fast import Laplacian, datasets, hsic
    >>> x, y = datasets.make_sin(500, rng=0)
    >>> hsic(x, y, kernel_x=Laplacian(2.0), rng=0).pvalue < 0.001
    True
    """

    __slots__ = ()
    _kind, _rate = "laplacian", 1.0

    def _frequencies(self, n_columns: int, count: int, rng: np.random.Generator) -> Floats:
        return rng.standard_cauchy((n_columns, count)) * self._scale(n_columns)[:, None]


class Matern52(_BandwidthKernel):
    """The kernel (1 + s + s²/3)·exp(−s) for s = √5·‖a − b‖/σ; σ is as for `Gaussian`.

    Examples
    --------
    >>> from fsic_fast import Matern52, datasets, hsic
    >>> x, y = datasets.make_sin(500, rng=0)
    >>> hsic(x, y, kernel_x=Matern52(1.0), rng=0).pvalue < 0.001
    True
    """

    __slots__ = ()
    _kind, _rate = "matern52", 5.0

    def _frequencies(self, n_columns: int, count: int, rng: np.random.Generator) -> Floats:
        # Student's t with five degrees of freedom.
        stretch = np.sqrt(5 / rng.chisquare(5, count)) * self._scale(n_columns)[:, None]
        return rng.standard_normal((n_columns, count)) * stretch


class FullGaussian(Kernel):
    """The kernel exp(−(a − b)ᵀA(a − b)).

    Parameters
    ----------
    matrix : array_like of shape (d, d)
        A, symmetric and positive definite. ``Gaussian(σ)`` is A = I / 2σ².

    Examples
    --------
    >>> from fsic_fast import FullGaussian, datasets, hsic
    >>> x, y = datasets.make_sin(500, rng=0)
    >>> hsic(x, y, kernel_x=FullGaussian([[0.5]]), rng=0).pvalue < 0.001
    True
    """

    __slots__ = ("_factor",)
    _is_normalised = True

    def __init__(self, matrix: ArrayLike) -> None:
        array = frozen_floats("matrix", matrix)
        if array.ndim != 2 or array.shape != array.shape[::-1] or not array.size:
            raise ValueError(f"matrix must be square, got shape {array.shape}")
        sizes = np.sqrt(np.abs(array.diagonal()))
        if (np.abs(array - array.T) > 1e-8 * np.outer(sizes, sizes)).any():
            raise ValueError("matrix must be symmetric")
        try:
            self._factor: Floats = np.linalg.cholesky(array + array.T)
        except np.linalg.LinAlgError:
            raise ValueError("matrix must be positive definite") from None
        self._parameters = {"matrix": array}

    @property
    def matrix(self) -> Floats:
        return self._parameters["matrix"]

    def _root(self, n_columns: int) -> Floats:
        """Return R such that the kernel is exp(−‖(a − b)R‖²/2)."""
        if len(self._factor) != n_columns:
            raise ValueError(
                f"matrix has side {len(self._factor)}, but there are {n_columns} columns"
            )
        return self._factor

    def _at(self, locations: Floats) -> KernelFeatures:
        root = self._root(locations.shape[1])
        whiten = partial(project, centre=origin_among(locations), matrix=root)
        return KernelFeatures(_plain_map(whiten(locations), 0.5), whiten, locations.shape[1])

    def _frequencies(self, n_columns: int, count: int, rng: np.random.Generator) -> Floats:
        return self._root(n_columns) @ rng.standard_normal((n_columns, count))


class Polynomial(Kernel):
    """The kernel (⟨a, b⟩ + offset)^degree. It sees dependence in the moments up to `degree` only.

    Parameters
    ----------
    degree : int
        From 1 to 32.
    offset : float
        Not negative.

    Examples
    --------
    >>> from fsic_fast import Polynomial, datasets, hsic
    >>> x, y = datasets.make_sin(500, rng=0)
    >>> hsic(x, y, kernel_x=Polynomial(3, 1.0), rng=0).pvalue < 0.001
    True
    """

    __slots__ = ()

    def __init__(self, degree: int, offset: float = 1.0) -> None:
        self._parameters = {
            "degree": frozen_floats("degree", check_count("degree", degree, 1, MAX_DEGREE)),
            "offset": frozen_floats("offset", check_non_negative("offset", offset)),
        }

    @classmethod
    def _restore(cls, parameters: dict[str, Floats]) -> Kernel:
        return cls(int(parameters["degree"]), float(parameters["offset"]))

    @property
    def degree(self) -> int:
        return int(self._parameters["degree"])

    @property
    def offset(self) -> float:
        return float(self._parameters["offset"])

    def _at(self, locations: Floats) -> KernelFeatures:
        return KernelFeatures(
            _plain_map(locations, kind="polynomial", offset=self.offset, degree=self.degree)
        )

    def __repr__(self) -> str:
        return f"Polynomial(degree={self.degree}, offset={self.offset})"


class CallableKernel(Kernel, holds_code=True):
    """A user's k(A, B), called on dense blocks of rows. It never sees a bad value."""

    __slots__ = ("function",)

    def __init__(self, function: KernelFunction) -> None:
        self.function, self._parameters = function, {}

    def _at(self, locations: Floats) -> KernelFeatures:
        given = _plain_map(np.eye(len(locations)), kind="given")
        return KernelFeatures(given, partial(self._values, locations), max(locations.shape))

    def _check_is_kernel(self, rows: Sample) -> None:
        gram = self._values(dense(rows), rows)
        slack = 1e-5 * np.abs(gram).max()
        if np.abs(gram - gram.T).max() > slack or np.linalg.eigvalsh(gram)[0] < -slack * len(gram):
            raise ValueError(
                "HSIC needs a callable kernel that is symmetric and positive semi-definite"
            )

    def _values(self, locations: Floats, block: Block) -> Floats:
        rows = np.array(dense(block), dtype=np.float64)
        is_bad = ~np.asarray(np.isfinite(rows).all(axis=1))
        rows[is_bad] = locations[0]
        values = np.array(self.function(rows, locations.copy()))
        if values.shape != (len(rows), len(locations)) or values.dtype.kind not in "biuf":
            raise ValueError(
                f"the callable kernel must return real numbers of shape (len(A), len(B)) = "
                f"{len(rows), len(locations)}; got {values.dtype} of shape {values.shape}"
            )
        if not np.isfinite(values).all():
            raise ValueError("the callable kernel returned NaN or infinity for finite rows")
        return np.where(is_bad[:, None], np.nan, values.astype(np.float64, copy=False))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CallableKernel) and self.function == other.function

    def __hash__(self) -> int:
        return hash(CallableKernel)

    def __reduce__(self) -> tuple[Any, ...]:
        return CallableKernel, (self.function,)

    def __repr__(self) -> str:
        return repr(self.function)


def as_kernel(name: str, kernel: KernelLike) -> Kernel:
    if isinstance(kernel, Kernel):
        return kernel
    if not callable(kernel) or isinstance(kernel, type):
        raise TypeError(
            f"{name} must be a kernel such as Gaussian(1.0), or a callable k(A, B); "
            f"got {kernel!r:.60}"
        )
    return CallableKernel(kernel)
