"""What every kernel is: checked, immutable parameters, and a way to the compiled loops."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from fsic_fast._published._features._maps import KernelFeatures
from fsic_fast._typing import Floats, Sample


def frozen_floats(name: str, values: ArrayLike) -> Floats:
    """Return a read-only float64 copy of finite, real numbers."""
    given = np.asarray(values)
    if given.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, got {values!r:.60}")
    array = np.array(given, dtype=np.float64, order="C")
    if np.ma.is_masked(values) or not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, got {values!r:.60}")
    array.flags.writeable = False
    return array


def positive_per_column(name: str, values: ArrayLike) -> Floats:
    array = frozen_floats(name, values)
    if array.ndim > 1 or array.size == 0:
        raise ValueError(f"{name} must be a number or one for each column, got shape {array.shape}")
    if array.min() < np.finfo(float).tiny:
        raise ValueError(f"{name} must be positive, got {array.min()}")
    return array


def for_columns(name: str, values: Floats, n_columns: int) -> Floats:
    if values.ndim and len(values) != n_columns:
        raise ValueError(f"{name} has {len(values)} entries, but there are {n_columns} columns")
    return np.broadcast_to(values, n_columns)


class Kernel(ABC):
    """An immutable kernel. Its parameters are its constructor's arguments, as arrays."""

    # Saved files name their kernels, so a class here is never renamed.
    _by_name: ClassVar[dict[str, type["Kernel"]]] = {}
    __slots__ = ("_parameters",)
    _parameters: dict[str, Floats]
    # Whether k(a, a) = 1 for every a.
    _is_normalised: ClassVar[bool] = False

    # Whether its name and parameters are all that a file needs to restore it.
    _is_built_in: ClassVar[bool]

    def __init_subclass__(cls, *, holds_code: bool = False) -> None:
        cls._is_built_in = cls.__module__.startswith("fsic_fast.") and not holds_code
        if cls._is_built_in:
            Kernel._by_name[cls.__name__] = cls

    @classmethod
    def _restore(cls, parameters: dict[str, Floats]) -> "Kernel":
        return cls(**parameters)

    @abstractmethod
    def _at(self, locations: Floats) -> KernelFeatures:
        """Return the functions k(·, v) for the rows v of `locations`."""

    def _check_is_kernel(self, rows: Sample) -> None:  # noqa: B027 (built-in kernels pass)
        """Refuse a function that is not symmetric and positive semi-definite on these rows."""

    def _frequencies(self, n_columns: int, count: int, rng: np.random.Generator) -> Floats:
        """Draw the columns of a matrix from the kernel's Fourier transform."""
        raise ValueError(
            f"{type(self).__name__} has no Fourier features: they need a known, "
            'translation-invariant kernel; use approximation="nystrom"'
        )

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Kernel)
            and type(other) is type(self)
            and all(
                np.array_equal(a, other._parameters[key]) for key, a in self._parameters.items()
            )
        )

    def __hash__(self) -> int:
        return hash((type(self), *(tuple(array.flat) for array in self._parameters.values())))

    def __reduce__(self) -> tuple[Any, ...]:
        if self._is_built_in:
            return self._restore, (self._parameters,)
        # A user's subclass may take other arguments, and have attributes of its own.
        return object.__new__, (type(self),), self.__getstate__()

    def __repr__(self) -> str:
        with np.printoptions(precision=4, threshold=6, edgeitems=2):
            shown = ", ".join(f"{key}={value}" for key, value in self._parameters.items())
        return f"{type(self).__name__}({shown})"
