"""Test locations with their kernels, and how they are saved."""

from typing import Any

import numpy as np

from fsic_fast._archive import Record, check_header, read_record, write_record
from fsic_fast._data._convert import as_table
from fsic_fast._data._schema import Schema
from fsic_fast._data._tables import Table, dense
from fsic_fast._published._features._kernel_base import Kernel, frozen_floats
from fsic_fast._published._features._kernels import CallableKernel, KernelLike, as_kernel
from fsic_fast._published._features._warped import WarpedGaussian
from fsic_fast._typing import Data, FilePath, Floats

# The sums take (3J + 1)² values for each thread.
MAX_LOCATIONS = 256


class Locations:
    """The J points (v, w) at which a test looks for dependence, and its two kernels.

    Immutable. A p-value is valid only if the locations were chosen without seeing how
    the tested rows are paired.

    Parameters
    ----------
    v : array_like of shape (J, d_x) or (J,)
        Points in the space of x, in its units. J is from 1 to 256.
    w : array_like of shape (J, d_y) or (J,)
        Points in the space of y.
    kernel_x, kernel_y : kernel
        For example ``Gaussian(1.0)``, or a callable k(A, B) that returns the matrix of
        kernel values between the rows of A and of B.

    Examples
    --------
    >>> from fsic_fast import Gaussian, Locations
    >>> len(Locations([-1, 0, 1], [1, 0, 1], Gaussian(0.5), Gaussian(0.5)))
    3
    """

    __slots__ = ("_features", "_kernels", "_points", "_schemas")

    def __init__(self, v: Data, w: Data, kernel_x: KernelLike, kernel_y: KernelLike) -> None:
        left, right = as_table(v, "v"), as_table(w, "w")
        if left.n_rows != right.n_rows:
            raise ValueError(
                f"v has {left.n_rows} rows and w has {right.n_rows}; they come in pairs"
            )
        if not 1 <= left.n_rows <= MAX_LOCATIONS:
            raise ValueError(f"got {left.n_rows} locations; from 1 to {MAX_LOCATIONS} are allowed")
        self._points = _read_points(left), _read_points(right)
        self._kernels = as_kernel("kernel_x", kernel_x), as_kernel("kernel_y", kernel_y)
        self._schemas = left.schema, right.schema
        with np.errstate(over="ignore", invalid="ignore"):
            self._features = (
                self._kernels[0]._at(self._points[0]),
                self._kernels[1]._at(self._points[1]),
            )

    def _with_schemas(self, schema_x: Schema, schema_y: Schema) -> "Locations":
        """Return a copy that knows its columns' names and categories."""
        if [schema_x.n_columns, schema_y.n_columns] != [p.shape[1] for p in self._points]:
            raise ValueError("the columns do not match the locations")
        named = object.__new__(Locations)
        named._points, named._kernels, named._features = self._points, self._kernels, self._features
        named._schemas = schema_x, schema_y
        return named

    @property
    def v(self) -> Floats:
        """The points in the space of x, of shape (J, d_x)."""
        return self._schemas[0].widened(self._points[0])

    @property
    def w(self) -> Floats:
        """The points in the space of y, of shape (J, d_y)."""
        return self._schemas[1].widened(self._points[1])

    @property
    def kernel_x(self) -> KernelLike:
        return _as_given(self._kernels[0], self._schemas[0])

    @property
    def kernel_y(self) -> KernelLike:
        return _as_given(self._kernels[1], self._schemas[1])

    @property
    def columns_x(self) -> tuple[str, ...]:
        """A name for each column of `v`; ``"name=label"`` for a category's indicator.

        An ordered category has ``"name>=label"``.
        """
        return _column_names(self._schemas[0], "x")

    @property
    def columns_y(self) -> tuple[str, ...]:
        """A name for each column of `w`."""
        return _column_names(self._schemas[1], "y")

    def save(self, path: FilePath) -> None:
        """Write an ``.npz`` file at exactly `path`, atomically."""
        write_record(path, self._to_record())

    @classmethod
    def load(cls, path: FilePath) -> "Locations":
        """Read what `save` wrote, in this or any earlier release."""
        return read_record(path, "Locations", cls._from_record)

    def _to_record(self) -> Record:
        header: dict[str, Any] = {}
        arrays = dict(zip("vw", self._points, strict=True))
        for side, kernel, schema in zip("xy", self._kernels, self._schemas, strict=True):
            header[side] = {
                # A user's callable or subclass can go into a pickle, but not into JSON.
                "kernel": type(kernel).__name__ if kernel._is_built_in else kernel,
                **schema.to_json(),
            }
            arrays |= {f"kernel_{side}.{key}": array for key, array in kernel._parameters.items()}
        return Record.create("Locations", header, arrays)

    @classmethod
    def _from_record(cls, record: Record) -> "Locations":
        kernels = [_read_kernel(record, side) for side in "xy"]
        schemas = [Schema.from_json(record.header[side]) for side in "xy"]
        return cls(record.arrays["v"], record.arrays["w"], *kernels)._with_schemas(*schemas)

    def __reduce__(self) -> tuple[Any, ...]:
        record = self._to_record()
        return _unpickle_locations, (record.header, record.arrays)

    def __len__(self) -> int:
        return len(self._points[0])

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Locations)
            and all(map(np.array_equal, self._points, other._points))
            and self._kernels == other._kernels
            and self._schemas == other._schemas
        )

    def __hash__(self) -> int:
        return hash(tuple((points.shape, tuple(points[:, 0])) for points in self._points))

    def __repr__(self) -> str:
        kernels = " and ".join(type(kernel).__name__ for kernel in self._kernels)
        widths = "+".join(str(points.shape[1]) for points in self._points)
        return f"<{len(self)} Locations in {widths} columns, {kernels}>"


def _column_names(schema: Schema, side: str) -> tuple[str, ...]:
    return (Schema(schema.subset.full_width) if schema.subset else schema).labels(side)


def _as_given(kernel: Kernel, schema: Schema) -> KernelLike:
    """Return the kernel as a user would pass it, on all of their columns."""
    if schema.subset and isinstance(kernel, WarpedGaussian):
        by_column = ("centre", "scale", "bend")
        return kernel._replace(
            **{key: schema.widened(kernel._parameters[key]) for key in by_column}
        )
    return kernel.function if isinstance(kernel, CallableKernel) else kernel


def _read_points(table: Table) -> Floats:
    if table.schema.levels:
        raise TypeError(f"{table.side} must hold numbers; for categories, use random_locations")
    return frozen_floats(table.side, dense(table.take(slice(None))))


def _read_kernel(record: Record, side: str) -> Kernel:
    kind = record.header[side]["kernel"]
    if isinstance(kind, Kernel):
        return kind
    prefix = f"kernel_{side}."
    parameters = {
        name.removeprefix(prefix): array
        for name, array in record.arrays.items()
        if name.startswith(prefix)
    }
    return Kernel._by_name[kind]._restore(parameters)


def _unpickle_locations(header: dict[str, Any], arrays: dict[str, Floats]) -> Locations:
    # Pickles name this function: if it moves, add its old module to _pickles.py.
    check_header(header, "Locations")
    return Locations._from_record(Record(header, arrays))
