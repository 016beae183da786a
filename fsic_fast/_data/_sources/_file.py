"""Rows from columns of a file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from fsic_fast._data._batches import Batch, as_row_sets
from fsic_fast._data._files._reader import ColumnNames, FileReader
from fsic_fast._data._pair import BadValueError
from fsic_fast._data._progress import tracked
from fsic_fast._data._sources._batched import BatchedSource, Total, add_in_turn
from fsic_fast._typing import NanPolicy


class FileSource(BatchedSource):
    def __init__(
        self,
        reader: FileReader,
        x: ColumnNames,
        y: ColumnNames,
        nan_policy: NanPolicy,
        progress: bool,
    ) -> None:
        super().__init__(nan_policy)
        self._reader, self._names, self._progress = reader, (x, y), progress
        self._n_rows = 0  # of an earlier pass

    def _batches(self) -> Iterator[tuple[Any, Any]]:
        return self._reader.batches(*self._names, self.nan_policy)

    def add_up(self, step: Callable[[Batch, int], Total]) -> Total:
        reader, seen = self._reader, self._n_rows
        batches = (as_row_sets(*batch) for batch in self._batches())
        shown = tracked(batches, self._progress, "row", seen or reader.n_rows, lambda b: len(b[0]))
        total, n_rows = add_in_turn(step, shown)
        if seen and n_rows != seen:
            raise ValueError(f"{reader.path} changed while it was read: {seen} rows, then {n_rows}")
        if total is None:
            raise ValueError(f"{reader.path} has no rows")
        self._n_rows = n_rows
        return total

    @contextmanager
    def naming_lines(self) -> Iterator[None]:
        """Turn the row of a bad value into its place in the file."""
        try:
            yield
        except BadValueError as error:
            advice = 'missing; pass nan_policy="omit" (--nan-policy omit) to drop such rows'
            raise ValueError(
                f"{self._reader.path}: {self._reader.place(error.row)}, {error.column}: "
                f"the value is {advice if error.is_missing else 'infinite'}"
            ) from None
