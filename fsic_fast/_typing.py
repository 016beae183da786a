"""Type aliases that every layer shares."""

import os
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

# Always float64; NumPy's stubs often forget the precision.
Floats: TypeAlias = NDArray[np.floating[Any]]
# Features in single precision, with a line for each and a column for each row of the data.
Floats32: TypeAlias = NDArray[np.float32]
Flags: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.int64]
Orders: TypeAlias = NDArray[np.int32]
# Rows that the compiled loops read in place.
Block: TypeAlias = "NDArray[np.floating[Any]] | csr_array[np.float64]"
# Rows that have been taken out, as float64. Sparse ones stay sparse.
Sample: TypeAlias = "Floats | csr_array[np.float64]"


# Arrays, lists, series and frames have no type in common.
Data: TypeAlias = Any
FilePath: TypeAlias = str | os.PathLike[str]
Seed: TypeAlias = (
    int | np.integer[Any] | Sequence[int] | np.random.SeedSequence | np.random.Generator | None
)
NanPolicy: TypeAlias = Literal["raise", "omit", "label"]
Whiten: TypeAlias = Literal["null", "sample"]
