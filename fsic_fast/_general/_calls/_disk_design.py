"""Given labels and `Groups`, for rows that come in batches. They pass through a temporary file."""

import itertools
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from fsic_fast._core._bins import is_constant
from fsic_fast._data._columns import Categories
from fsic_fast._data._each_column import as_columns, gaps_of
from fsic_fast._data._frames import as_frame
from fsic_fast._data._given import as_given
from fsic_fast._data._groups import as_groups, check_groups
from fsic_fast._data._levels import check_levels
from fsic_fast._data._outliers import LARGEST_FLOAT
from fsic_fast._data._pair import BadValueError, TooFewRowsError
from fsic_fast._data._samples import MAX_SAMPLED
from fsic_fast._data._schema import Schema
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
from fsic_fast._general._blocks import Block, PerBlock
from fsic_fast._general._calls._screen_table import Census
from fsic_fast._general._calls._screening import check_screen_memory
from fsic_fast._general._calls._with_design import compare_columns
from fsic_fast._general._design import Design
from fsic_fast._general._on_disk import DiskBlocks, Numbering
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._rows._groups import GroupsModel
from fsic_fast._general._rows._independent import IndependentRows
from fsic_fast._general._side import Columns, labels_of
from fsic_fast._typing import Data, Floats, NanPolicy

# Up to this many rows are tested in memory, as they are without `given` and `rows`.
MAX_HELD_ROWS = 2 * MAX_SAMPLED


class DesignBatch(NamedTuple):
    """Some rows of one side or two, with what is given and their groups, if there are any."""

    sides: list[Data]
    given: Data
    groups: Data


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


class CodedRows(NamedTuple):
    design: Design
    census: Census
    # For each side and column: its values, and the labels that they stand for.
    columns: list[list[PerBlock]]
    labels: list[list[tuple[str, ...]]]

    def test(self, plain: Callable[[], DependenceResult]) -> DependenceResult:
        """`plain` runs the test for independent rows."""
        left, right = _schema(self, 0), _schema(self, 1)
        columns = _columns(self, 0, left), _columns(self, 1, right)
        return compare_columns(columns, (left, right), self.design, plain)


@contextmanager
def on_disk(
    batches: Iterable[DesignBatch], nan_policy: NanPolicy, *, is_vouched: bool
) -> Iterator[CodedRows]:
    """Read the batches once. The test's passes then read numbers from a temporary file."""
    labels: dict[tuple[str, int], Numbering] = defaultdict(Numbering)
    cells, groups, given = Numbering(), Numbering(), tuple[str, ...]()
    with tempfile.TemporaryFile() as file:
        blocks, census, has_groups = DiskBlocks(file), None, False
        for batch in batches:
            sources = [as_columns(*own, nan_policy) for own in zip(batch.sides, "xy", strict=False)]
            n, first_row, has_groups = sources[0].n_rows, blocks.n_rows, batch.groups is not None
            check_screen_memory(sources, 0)
            entries = [source.read_all() for source in sources]
            part = Census.of(sources, entries, nan_policy, first_row)
            census = census + part if census else part
            values = np.array(
                [
                    labels[source.side, place].values(entry, n)
                    for source, side in zip(sources, entries, strict=True)
                    for place, entry in enumerate(side)
                ]
            )
            given, codes = _given_codes(batch.given, n, labels, nan_policy, first_row)
            own = cells.of_rows(codes)
            values[:, np.isnan(own)] = np.nan
            blocks.append(
                values, np.nan_to_num(own), _group_codes(batch.groups, n, groups, first_row)
            )
        assert census
        label_fit = _label_fit(blocks, cells, has_groups=has_groups)
        places = itertools.count()
        columns = [[_column_at(next(places), own) for own in side] for side in census.columns]
        model = GroupsModel(blocks) if has_groups else IndependentRows(is_fitted=bool(label_fit))
        control = Control(given, blocks, label_fit=label_fit) if given else None
        names = [
            [tuple(labels[name, place].numbers) for place in range(len(side))]
            for name, side in zip("xy", census.columns, strict=False)
        ]
        design = Design(blocks, model, control, not (has_groups or is_vouched))
        yield CodedRows(design, census, columns, names)


def _given_codes(
    given: Data, n_rows: int, labels: dict[Any, Numbering], nan_policy: NanPolicy, first_row: int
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
            raise BadValueError("given", first_row + int(gaps.argmax()), column, True)
        codes[place] = labels["given", place].values(entry, n_rows)
    return source.schema.source_labels("z"), codes


def _group_codes(groups: Data, n_rows: int, numbering: Numbering, first_row: int) -> Floats:
    if groups is None:
        return np.zeros(n_rows)
    # Read as labels, since whole numbers beyond 2**53 would run together as floats.
    labels, codes = as_groups(groups, n_rows, "Groups")
    check_groups(codes, first_row)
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


def _column_at(place: int, found: ColumnCensus) -> PerBlock:
    """As `as_finite` would leave it."""
    low, high = -LARGEST_FLOAT, LARGEST_FLOAT
    if isinstance(found, NumberCensus) and is_constant(found.low, found.high):
        low = high = 0

    def values(block: Block) -> Floats:
        assert block.table is not None
        return np.asarray(block.table[place].clip(low, high))

    return values


def _schema(coded: CodedRows, side: int) -> Schema:
    """Describe a side, and refuse a column that cannot be tested."""
    names, levels, ordered = coded.census.names[side], {}, []
    for place, found in enumerate(coded.census.columns[side]):
        column = f"column {names[place]!r}"
        if isinstance(found, str):
            raise ValueError(f"{column} cannot be tested: {found}")
        if not found.n_present:
            raise ValueError(f"{column} is missing in every row")
        if isinstance(found, LabelCensus):
            check_levels(found, found.counts, column)
            levels[place] = coded.labels[side][place]
            ordered += [place] * found.is_ordered
    dates = tuple(sorted(coded.census.dates[side]))
    return Schema(len(names), names, levels, dates, tuple(ordered))


def _columns(coded: CodedRows, side: int, schema: Schema) -> Columns:
    """As `whole_columns` gives them, where a row that misses any value misses them all."""
    is_label = labels_of(schema)

    def values(block: Block) -> Floats:
        assert block.table is not None
        own = np.array([column(block) for column in coded.columns[side]]) + is_label[:, None]
        own[:, np.isnan(block.table).any(axis=0)] = np.nan
        return np.asarray(own)

    return Columns(values, is_label)
