"""What changed between two tables: each column is tested against the table that a row is from."""

import functools
import io
import operator
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import IO, Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from fsic_fast._data._batches import as_row_set
from fsic_fast._data._columns import Categories
from fsic_fast._data._each_column import Entry, as_columns
from fsic_fast._data._files._reader import FileReader
from fsic_fast._data._gaps import GAP, MISSING
from fsic_fast._data._inputs import Inputs
from fsic_fast._data._levels import check_levels
from fsic_fast._data._options import check_workers
from fsic_fast._data._pair import TooFewRowsError
from fsic_fast._data._progress import tracked
from fsic_fast._data._row_models import StreamedRowsOption, vouches
from fsic_fast._data._text import listed
from fsic_fast._general._bins._census import ColumnCensus, LabelCensus, NumberCensus
from fsic_fast._general._calls._disk_design import RowCoder
from fsic_fast._general._calls._screen_table import Census
from fsic_fast._general._calls._two_samples import tests_against_table
from fsic_fast._general._results._changes import Change, balanced
from fsic_fast._general._results._comparison import ComparisonResult
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._inference._method import PValueMethod
from fsic_fast._typing import Data, Seed

TRUTHS = {"true": 1.0, "false": 0.0, MISSING: GAP}


def compare(
    a: Data,
    b: Data,
    *,
    rows: StreamedRowsOption = None,
    rng: Seed = None,
    workers: int | None = None,
) -> ComparisonResult:
    """Tell what changed from an old table to a new one, in each column and in all together.

    It finds shifts, changes of spread or shape, new labels and changed shares of missing values.

    Parameters
    ----------
    a, b : frame, array_like or sparse matrix
        The old table and the new one, with any numbers of rows. Columns are matched by name, and
        those of arrays by position.
    rows : "independent", optional
        By default the test looks for an order and for copies, so that a series which wanders in
        both tables is no change. ``"independent"`` vouches for the rows.
    rng, workers
        As for `independence_test`.

    Returns
    -------
    ComparisonResult

    Examples
    --------
    >>> import numpy as np
    >>> from fsic_fast import compare
    >>> old, new = np.random.default_rng(0).standard_normal((2, 1000, 3))
    >>> (compare(old, new * [1, 2, 1]).qvalue < 0.01).tolist()
    [False, True, False]
    """
    tables = _table_in_memory(a, "a"), _table_in_memory(b, "b")
    return _compare(tables, io.BytesIO(), rows, PValueMethod.of(None, rng), check_workers(workers))


def compare_files(
    readers: Iterable[FileReader],
    columns: list[str] | None,
    rows: StreamedRowsOption,
    progress: bool,
    rng: Seed,
    workers: int | None = None,
) -> ComparisonResult:
    """Each file is read once, and its columns pass through a temporary file."""
    first, second = readers
    old, new = (
        # A column that only the other file has is a change, and one that neither has is an error.
        _table_in_file(
            own,
            columns and [c for c in columns if c in own.names or c not in other.names],
            progress,
        )
        for own, other in ((first, second), (second, first))
    )
    with tempfile.TemporaryFile() as file:
        return _compare((old, new), file, rows, PValueMethod.of(None, rng), check_workers(workers))


class _Table(NamedTuple):
    title: str
    names: list[str]
    # Yields batches of the named columns.
    read: Callable[[list[str]], Iterable[Data]]
    # Why a column could not be read, once it has been.
    faults: dict[str, str]


def _table_in_memory(values: Data, title: str) -> _Table:
    rows, schema = as_row_set(values, title), as_columns(values, title).schema
    # A name must not depend on the width, which may differ between the tables.
    names = list(schema.source_labels("x"))
    names = ["x[0]"] if names == ["x"] and schema.names != ("x",) else names
    # Nor on whether a frame's numbered columns stand in their order.
    if set(names) == set(map(str, range(len(names)))):
        names = [f"x[{name}]" for name in names]
    places = {name: place for place, name in enumerate(names)}

    def read(chosen: list[str]) -> list[Data]:
        own = rows[:, [places[name] for name in chosen]]
        return [nw.to_native(own, pass_through=True)]

    return _Table(title, names, read, {})


def _table_in_file(reader: FileReader, columns: list[str] | None, progress: bool) -> _Table:
    faults: dict[str, str] = {}

    def read(chosen: list[str]) -> Iterable[Data]:
        tables = tracked(reader.tables(chosen, faults), progress, "row", reader.n_rows, len)
        return (table.select(chosen) for table in tables)

    names = reader.data_columns([]) if columns is None else reader.named(columns)
    return _Table(str(reader.path), names, read, faults)


def _compare(
    tables: tuple[_Table, _Table],
    file: IO[bytes],
    rows: StreamedRowsOption,
    method: PValueMethod,
    n_threads: int,
) -> ComparisonResult:
    is_vouched, (old, new) = vouches(rows, is_streamed=True), tables
    in_old, in_new = set(old.names), set(new.names)
    if not (names := [name for name in old.names if name in in_new]):
        raise ValueError(
            f"the tables have no column in common: {old.title} has {listed(old.names[:5], 'and')}, "
            f"and {new.title} has {listed(new.names[:5], 'and')}"
        )
    coder = RowCoder(file, "label", _comparable)
    censuses = [_add(coder, table, names, place) for place, table in enumerate(tables)]
    coded = coder.finish(censuses[0] + censuses[1], Inputs(()))
    kinds = [[_kind(own, place) for place in range(len(names))] for own in censuses]
    retyped = {
        name: (before, after)
        for name, before, after in zip(names, *kinds, strict=True)
        if before and after and before != after
    }
    faults = map(_fault, coded.census.columns[1])
    reasons = {name: own for name, own in zip(names, faults, strict=True) if own}
    for name, kinds_of_name in retyped.items():
        place = names.index(name)
        causes = (own for census in censuses if isinstance(own := census.columns[1][place], str))
        reasons[name] = ": ".join(["it held {}, and now holds {}".format(*kinds_of_name), *causes])
    results: list[DependenceResult] = []
    overall, wandering = None, dict[int, DependenceResult]()
    if tested := [place for place, name in enumerate(names) if name not in reasons]:
        options = is_vouched, method, n_threads, isinstance(file, io.BytesIO)
        (*results, overall), wandering = tests_against_table(
            coded.with_y(tested), censuses[0].n_rows, *options
        )
    changes = {
        names[place]: Change(
            result,
            censuses[0].columns[1][place],
            censuses[1].columns[1][place],
            wandering.get(number),
        )
        for number, (place, result) in enumerate(zip(tested, results, strict=True))
    }
    return ComparisonResult._of(
        names,
        changes,
        overall=overall and balanced(overall),
        n_samples=(censuses[0].n_rows, censuses[1].n_rows),
        only_old=tuple(name for name in old.names if name not in in_new),
        only_new=tuple(name for name in new.names if name not in in_old),
        retyped=retyped,
        reasons=reasons,
        _backend=censuses[0].backend or "pandas",
    )


def _add(coder: RowCoder, table: _Table, names: list[str], place: int) -> Census:
    """Write a table's rows beside its `place`, which is 0 for the old one and 1 for the new."""
    batches = (Inputs((np.full(own.shape[0], place), own)) for own in table.read(names))
    parts = filter(None, map(coder.add, batches))
    if not (first := next(parts, None)):
        raise TooFewRowsError(f"{table.title} has no rows")
    census = functools.reduce(operator.add, parts, first)
    return replace(census, names=[("",), tuple(names)]).amended(table.faults)


def _comparable(entry: Entry, is_date: bool) -> Entry:
    """How a table was stored is no change. So fractions keep the digits of single precision, and
    text that only spells truth values becomes the flag that a typed format would hold."""
    if isinstance(entry, Categories):
        truths = [TRUTHS.get(level.lower()) for level in entry.levels]
        is_flag = None not in truths and not entry.is_ordered
        return np.array(truths, float)[entry.codes] if is_flag else entry
    if isinstance(entry, str) or is_date:
        return entry
    fractions, exponents = np.frexp(entry)
    rounded = np.ldexp(fractions.astype(np.float32).astype(float), exponents.clip(max=25))
    return np.where(exponents <= 24, rounded, entry)


def _kind(census: Census, place: int) -> str:
    """Return what a column holds; nothing if it has no value."""
    found: Any = census.columns[1][place]
    if isinstance(found, str):
        return "values that cannot be read"
    if isinstance(found, NumberCensus) and not found.low == found.high == GAP:
        return "dates" if place in census.dates[1] else "numbers"
    if isinstance(found, LabelCensus):
        return "text" * any(found.levels[code] != MISSING for code in np.flatnonzero(found.counts))
    return ""


def _fault(found: ColumnCensus) -> str:
    try:
        if isinstance(found, LabelCensus):
            check_levels(found, found.counts, "it")
    except ValueError as error:
        return str(error)
    return found if isinstance(found, str) else ""
