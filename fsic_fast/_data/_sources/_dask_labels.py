"""A digest of a pandas index, so that two Dask frames can be compared across partitions."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fsic_fast._data._extras import import_extra

_MODULUS = 2**64


@dataclass(frozen=True)
class IndexLabels:
    """The digests of consecutive partitions add up to equal ones, wherever they are cut."""

    count: int = 0
    # The sum of the labels' hashes, and that sum with each hash times its position.
    content: int = 0
    order: int = 0
    # Whether no partition repeats a label, and whether each just numbers its rows from 0.
    are_distinct: bool = field(default=True, compare=False)
    are_positions: bool = field(default=True, compare=False)

    @classmethod
    def of(cls, partition: Any) -> "IndexLabels":
        pandas, index = import_extra("pandas", "dask"), partition.index
        # Equal labels must have equal hashes, whatever their width or unit.
        if index.dtype.kind in "iuf":
            hashable = index.astype(float)
        else:
            hashable = index.as_unit("us") if hasattr(index, "as_unit") else index
        hashes = pandas.util.hash_pandas_object(hashable, index=False).to_numpy()
        order = hashes @ np.arange(len(index), dtype=np.uint64)
        are_positions = index.name is None and index.equals(pandas.RangeIndex(len(index)))
        return cls(len(index), int(hashes.sum()), int(order), index.is_unique, are_positions)

    def __add__(self, later: "IndexLabels") -> "IndexLabels":
        return IndexLabels(
            self.count + later.count,
            (self.content + later.content) % _MODULUS,
            (self.order + later.order + self.count * later.content) % _MODULUS,
            self.are_distinct and later.are_distinct,
            self.are_positions and later.are_positions,
        )

    def are_reordered(self, other: "IndexLabels") -> bool:
        """Tell whether both have the same labels, in another order."""
        return self.content == other.content and self.order != other.order

    def match_rows(self, other: "IndexLabels") -> bool:
        """Tell whether the labels alone show that both have the same rows in the same order."""
        are_positions = self.are_positions or other.are_positions
        return self == other and self.are_distinct and not are_positions
