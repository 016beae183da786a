"""`independence_test` and `pairwise` on a file, for `fsic_fast.io` and for the command."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from fsic_fast._data._files._reader import ColumnNames, FileReader
from fsic_fast._data._inputs import Inputs
from fsic_fast._data._options import check_rng, check_workers
from fsic_fast._data._sources._file import FileSource
from fsic_fast._data._sources._whole_file import WholeFileSource
from fsic_fast._general._calls._file_design import FileDesign
from fsic_fast._general._calls._independence_test import independence_test_on, single_test
from fsic_fast._general._calls._pairwise import screen_all
from fsic_fast._general._calls._screening import plain_outcomes, screen_batches
from fsic_fast._general._calls._top_pairs import PART_COLUMNS, strongest_pairs
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._results._pairwise import PairwiseResult
from fsic_fast._general._results._top_pairs import TopPairs
from fsic_fast._inference._method import PValueMethod
from fsic_fast._typing import NanPolicy, Seed


def independence_test_on_file(
    reader: FileReader,
    x: ColumnNames,
    y: ColumnNames,
    design: FileDesign,
    nan_policy: NanPolicy,
    progress: bool,
    rng: Seed,
    workers: int | None = None,
) -> DependenceResult:
    source = FileSource(reader, x, y, nan_policy, progress)
    check_rng(rng), check_workers(workers)

    def plain() -> DependenceResult:
        return independence_test_on(
            source, "independent" if design or design.is_vouched else None, rng, workers
        )

    with source.naming_lines():
        if not design:
            return plain()
        sides = [reader.named(x), reader.named(y)]
        names = list(dict.fromkeys([*sides[0], *sides[1], *design.names]))
        batches = reader.batches(names, names[:1])
        rows = design.read((table for table, _ in batches), progress)
        if not isinstance(rows, Iterator):
            method, n_threads = PValueMethod.of(None, rng), check_workers(workers)
            return single_test(design.inputs(rows, sides), method, nan_policy, n_threads)
        with design.on_disk(rows, sides, nan_policy) as coded:
            return coded.test(plain)


def pairwise_on_file(
    reader: FileReader,
    x: ColumnNames | None,
    y: ColumnNames | None,
    design: FileDesign,
    nan_policy: NanPolicy,
    progress: bool,
    workers: int | None = None,
) -> PairwiseResult:
    n_threads, targets = check_workers(workers), [] if y is None else reader.named(y)
    x = reader.data_columns(targets + design.names) if x is None else reader.named(x)
    source = WholeFileSource(reader, x, y, nan_policy, progress)
    with source.naming_lines():
        if not design:
            return screen_batches(source, y is None, design.is_vouched, n_threads)
        sides, faults = [x, targets] if targets else [x], source.faults
        rows = _read_screened(reader, x, targets, design, faults, progress, is_held=False)
        if isinstance(rows, Iterator):
            with design.on_disk(rows, sides, nan_policy) as coded:
                census = coded.census.amended(faults)
                plain = partial(plain_outcomes, source, census, n_threads)
                return coded._replace(census=census).screen(plain, n_threads, progress)
        inputs = design.inputs(_without_unread(rows, faults), sides)
        result = screen_all(inputs, nan_policy, n_threads, progress)
        return replace(result, reasons=result.reasons | faults)


def top_pairs_on_file(
    reader: FileReader,
    x: ColumnNames | None,
    y: ColumnNames | None,
    design: FileDesign,
    k: int,
    nan_policy: NanPolicy,
    progress: bool,
) -> TopPairs:
    """Few pairs are screened in batches of rows, and many in parts, with the rows in memory."""
    targets = [] if y is None else reader.named(y)
    x = reader.data_columns(targets + design.names) if x is None else reader.named(x)
    if len(x) * len(targets or x) <= PART_COLUMNS**2:
        return TopPairs.of(pairwise_on_file(reader, x, y, design, nan_policy, progress), k)
    source = WholeFileSource(reader, x, y, nan_policy, progress)
    with source.naming_lines():
        inputs = held_inputs(reader, x, targets, design, source.faults, progress)
        found = strongest_pairs(inputs, k, nan_policy, check_workers(None), progress)
    found.reasons |= source.faults
    return found


def held_inputs(
    reader: FileReader,
    x: list[str],
    targets: list[str],
    design: FileDesign,
    faults: dict[str, str],
    progress: bool,
) -> Inputs:
    """Read a screen's columns into memory. One that cannot be read gets a reason in `faults`."""
    rows = _read_screened(reader, x, targets, design, faults, progress, is_held=True)
    return design.inputs(_without_unread(rows, faults), [x, targets] if targets else [x])


def _read_screened(
    reader: FileReader,
    x: list[str],
    targets: list[str],
    design: FileDesign,
    faults: dict[str, str],
    progress: bool,
    *,
    is_held: bool,
) -> Any:
    tables = reader.tables(list(dict.fromkeys(x + targets + design.names)), faults)
    needed = design.names + targets * (len(targets) == 1)
    return design.read(_unless_unread(tables, needed, faults, reader), progress, is_held=is_held)


def _without_unread(rows: Any, faults: dict[str, str]) -> Any:
    for name in faults:
        # Its batches before the fault were read, and must not be tested alone.
        rows = rows.set_column(rows.column_names.index(name), name, [[None] * len(rows)])
    return rows


def _unless_unread(
    tables: Iterator[Any], needed: list[str], faults: dict[str, str], reader: FileReader
) -> Iterator[Any]:
    for table in tables:
        for name in faults.keys() & needed:
            raise ValueError(f"{reader.path}: {faults[name]}")
        yield table
