"""Given labels, `Groups`, weights and counts, for rows that come in batches.

They pass through a temporary file.
"""

import io
import itertools
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO, Any

import narwhals.stable.v2 as nw
import numpy as np

from fsic_fast._core._bins import is_constant
from fsic_fast._data._batches import counted_from
from fsic_fast._data._columns import Categories
from fsic_fast._data._each_column import Entry, as_columns, gaps_of
from fsic_fast._data._frames import as_frame
from fsic_fast._data._gaps import GAP, MISSING
from fsic_fast._data._given import as_given
from fsic_fast._data._groups import as_groups, check_groups
from fsic_fast._data._inputs import Inputs
from fsic_fast._data._outliers import LARGEST_FLOAT
from fsic_fast._data._pair import BadValueError, TooFewRowsError
from fsic_fast._data._weights import NO_ROWS_LEFT, check_total
from fsic_fast._general._adjustment._controls import Control
from fsic_fast._general._adjustment._labels import LabelFit
from fsic_fast._general._adjustment._layout import (
    ROWS_PER_STRATUM,
    in_order,
    is_crossing_cheap,
    layout_of,
)
from fsic_fast._general._adjustment._neighbours import Nearness
from fsic_fast._general._bins._census import ColumnCensus, LabelCensus, NumberCensus
from fsic_fast._general._blocks import PerBlock
from fsic_fast._general._calls._coded_rows import CodedRows
from fsic_fast._general._calls._screen_table import Census, refuse_gaps
from fsic_fast._general._calls._screening import check_screen_memory
from fsic_fast._general._design import Design
from fsic_fast._general._on_disk import DiskBlocks, Numbering
from fsic_fast._general._rows._groups import GroupsModel
from fsic_fast._general._rows._independent import IndependentRows
from fsic_fast._typing import Data, Floats, NanPolicy


def needs_only_sums(given: Data) -> bool:
    """Tell from the first rows whether all that is given are labels, or whole numbers that serve as
    such. The fit of other numbers looks at many rows at once."""
    if given is None:
        return True
    frame = as_frame(given, "given")
    frame = frame.to_frame() if isinstance(frame, nw.Series) else frame
    if (
        given.dtype.kind in "fmM"
        if frame is None
        else any(own.is_float() or own.is_temporal() for own in frame.schema.dtypes())
    ):
        return False
    try:
        columns = as_given(given, given.shape[0], "omit")
    except TooFewRowsError:
        return False
    return not (columns and layout_of(columns, None, ()).numbers)


@contextmanager
def on_disk(batches: Iterable[Inputs], nan_policy: NanPolicy) -> Iterator[CodedRows]:
    """Read the batches once. The test's passes then read numbers from a temporary file."""
    with tempfile.TemporaryFile() as file:
        yield RowCoder(file, nan_policy).add_all(batches)


def in_blocks(inputs: Inputs, nan_policy: NanPolicy) -> CodedRows:
    """The same for a table in memory, whose rows have counts."""
    return RowCoder(io.BytesIO(), nan_policy).add_all([inputs])


class RowCoder:
    """Writes batches to a file as numbers, and takes their census.

    `recode` first changes each column, and is told whether it holds dates.
    """

    def __init__(
        self,
        file: IO[bytes],
        nan_policy: NanPolicy,
        recode: Callable[[Entry, bool], Entry] = lambda entry, _: entry,
    ) -> None:
        self._recode = recode
        self._blocks, self._nan_policy, self._n_read = DiskBlocks(file), nan_policy, 0
        self._labels: dict[tuple[str, int], Numbering] = defaultdict(Numbering)
        self._cells, self._groups, self._given = Numbering(), Numbering(), tuple[str, ...]()

    def add_all(self, batches: Iterable[Inputs]) -> CodedRows:
        census = None
        for batch in batches:
            if part := self.add(batch):
                census = census + part if census else part
        if not census:
            raise TooFewRowsError(NO_ROWS_LEFT)
        return self.finish(census, batch)

    def add(self, batch: Inputs) -> Census | None:
        """Return the batch's census, unless none of its rows counts."""
        first_row, is_kept = self._n_read, np.ones(batch.n_rows, bool)
        self._n_read += len(is_kept)
        batch = batch.checked(first_row) if batch.is_weighed else batch
        for own in (batch.weights, batch.counts):
            is_kept &= True if own is None else own > 0
        if not is_kept.any():
            return None
        with counted_from(first_row), batch.in_rows(np.flatnonzero(is_kept)) as kept:
            return self._add(kept, first_row)

    def _add(self, batch: Inputs, first_row: int) -> Census:
        labels, nan_policy = self._labels, self._nan_policy
        sources = [as_columns(*own, nan_policy) for own in zip(batch.sides, "xy", strict=False)]
        check_screen_memory(sources, 0)
        n, entries = (
            sources[0].n_rows,
            [
                [
                    self._recode(own, place in source.dates)
                    for place, own in enumerate(source.read_all())
                ]
                for source in sources
            ],
        )
        if nan_policy == "raise":
            for source, side in zip(sources, entries, strict=True):
                refuse_gaps(source, side, 0)
        census = Census.of(sources, entries, "omit", first_row)
        if batch.counts is not None:
            check_total(self._blocks.n_rows + batch.counts.sum())
            census = census.counted(entries, batch.counts)
        values = np.array(
            [
                labels[source.side, place].values(entry, n)
                for source, side in zip(sources, entries, strict=True)
                for place, entry in enumerate(side)
            ]
        )
        self._given, codes = _given_codes(batch.given, n, labels, nan_policy)
        cells = self._cells.of_rows(codes)
        values[:, np.isnan(cells)] = np.nan
        groups = _group_codes(batch.groups, n, self._groups)
        self._blocks.append(values, np.nan_to_num(cells), groups, batch.weights, batch.counts)
        return census

    def finish(self, census: Census, like: Inputs) -> CodedRows:
        """`like` is any of the batches, which tells the options."""
        blocks, has_groups = self._blocks, like.groups is not None
        label_fit = _label_fit(blocks, self._cells, has_groups=has_groups)
        places = itertools.count()
        columns = [
            [_column_at(next(places), own, self._labels[name, c]) for c, own in enumerate(side)]
            for name, side in zip("xy", census.columns, strict=False)
        ]
        if like.counts is not None:
            for found, column in zip(chain(*census.columns), chain(*columns), strict=True):
                if isinstance(found, NumberCensus):
                    sample = blocks.margins(lambda block, own=column: own(block)[None])[0]  # type: ignore[misc]
                    found.values = sample[sample == sample]
        model = GroupsModel(blocks) if has_groups else IndependentRows(is_fitted=bool(label_fit))
        control = Control(self._given, blocks, label_fit=label_fit) if self._given else None
        names = [
            [tuple(self._labels[name, place].numbers) for place in range(len(side))]
            for name, side in zip("xy", census.columns, strict=False)
        ]
        design = Design(blocks, model, control, like.rows is None and like.counts is None)
        return CodedRows(design, census, columns, names, like.is_weighed)


def _given_codes(
    given: Data, n_rows: int, labels: dict[Any, Numbering], nan_policy: NanPolicy
) -> tuple[tuple[str, ...], Floats]:
    """Return the given columns' names, and their codes."""
    if given is None:
        return (), np.empty((0, n_rows))
    source = as_columns(given, "given", nan_policy)
    codes = np.empty((source.schema.width, n_rows))
    for place, entry in enumerate(source.read_all()):
        column = source.schema.describe(place)
        if isinstance(entry, str):
            raise ValueError(f"{column} of given cannot be used: {entry}")
        if nan_policy == "raise" and (gaps := gaps_of(entry)).any():
            raise BadValueError("given", int(gaps.argmax()), column, True)
        codes[place] = labels["given", place].values(entry, n_rows)
    return source.schema.source_labels("z"), codes


def _group_codes(groups: Data, n_rows: int, numbering: Numbering) -> Floats:
    if groups is None:
        return np.zeros(n_rows)
    # Read as labels, since whole numbers beyond 2**53 would run together as floats.
    labels, codes = as_groups(groups, n_rows, "Groups")
    check_groups(codes)
    return numbering.of_labels(Categories(codes.astype(np.int32), labels.tolist()))


def _label_fit(blocks: DiskBlocks, cells: Numbering, *, has_groups: bool) -> LabelFit | None:
    """Choose the strata as `layout_of` does in memory. Return None if they are exact."""
    labels = in_order(
        np.unique(own, return_inverse=True)[1] for own in np.array(list(cells.numbers)).T
    )
    largest = int(labels[-1].max()) + 1 if labels else 1
    if is_crossing_cheap(len(cells.numbers), largest, blocks.n_rows, ROWS_PER_STRATUM):
        blocks.set_strata(None)
        return None
    blocks.set_strata(labels[-1])
    groups = np.full(len(cells.numbers), np.nan)
    for block in blocks if has_groups else ():
        rows = np.unique(block.cells.codes, return_index=True)[1]
        known = groups[block.cells.labels]
        own = block.groups.labels[block.groups.codes[rows]]
        groups[block.cells.labels] = np.where(np.isnan(known), own, known)
    return LabelFit(labels, Nearness(groups, 0) if has_groups else None)


def _column_at(place: int, found: ColumnCensus, labels: Numbering) -> PerBlock:
    """As `as_finite` would leave it."""
    low, high = -LARGEST_FLOAT, LARGEST_FLOAT
    if isinstance(found, NumberCensus) and is_constant(found.low, found.high):
        low = high = 0
    if isinstance(found, LabelCensus) and MISSING in found.levels:
        # Among labels, a batch of nothing but gaps reads as numbers.
        code = labels.of_gaps()
        return lambda block: np.where((own := block.stored[place]) == GAP, code, own)
    return lambda block: np.asarray(block.stored[place].clip(low, high))
