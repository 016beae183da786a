"""The commands' tests on whole columns, as --given and a model of the rows need them."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from fsic_fast._data._batches import as_row_sets, join_rows
from fsic_fast._data._files._reader import FileReader
from fsic_fast._data._row_models import Groups, TimeSeries
from fsic_fast._data._sources._file import FileSource
from fsic_fast._general._calls._independence_test import independence_test
from fsic_fast._general._calls._pairwise import pairwise
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._results._pairwise import PairwiseResult


def needs_whole_columns(options: Namespace) -> bool:
    if not options.time_series and (options.max_lag, options.period) != (None, None):
        raise ValueError("--max-lag and --period need --time-series")
    return bool(options.time_series or options.groups is not None or options.given)


def detect(reader: FileReader, options: Namespace) -> DependenceResult:
    x, y = reader.named(options.x), reader.named(options.y)
    names = list(dict.fromkeys(x + y + _design_columns(reader, options)))
    with FileSource(reader, x, y, options.nan_policy, False).naming_lines():
        table = _joined(reader, (left for left, _ in reader.batches(names, names[:1])))
        return independence_test(
            table.select(x),
            table.select(y),
            **_design(reader, table, options),
            nan_policy=options.nan_policy,
            rng=options.seed,
        )


def screen(reader: FileReader, options: Namespace, progress: bool) -> PairwiseResult:
    y = reader.named(options.target) if options.target else []
    design = _design_columns(reader, options)
    x = reader.named(options.columns) if options.columns else reader.data_columns(y + design)
    faults: dict[str, str] = {}
    table = _joined(reader, reader.tables(list(dict.fromkeys(x + y + design)), faults))
    for name in set(faults).intersection(y + design):
        raise ValueError(f"{reader.path}: {faults[name]}")
    for name in faults:
        # Its batches before the fault were read, and must not be tested alone.
        place = table.column_names.index(name)
        table = table.set_column(place, name, [[None] * len(table)])
    sides = table.select(x), table.select(y) if y else None
    result = pairwise(*sides, **_design(reader, table, options), progress=progress)
    return replace(result, reasons=result.reasons | faults)


def _joined(reader: FileReader, tables: Iterable[Any]) -> Any:
    parts = [as_row_sets(table, table)[0] for table in tables]
    if not parts:
        raise ValueError(f"{reader.path} has no rows")
    return join_rows(parts).to_native().unify_dictionaries()


def _design_columns(reader: FileReader, options: Namespace) -> list[str]:
    """Name the columns of --given and --groups, and set the reader up for --time-series."""
    if options.time_series:
        reader.keep_empty_rows()
    names = [*(options.given or ()), *([] if options.groups is None else [options.groups])]
    return reader.named(names) if names else []


def _design(reader: FileReader, table: Any, options: Namespace) -> dict[str, Any]:
    rows = TimeSeries(options.max_lag or 0, options.period) if options.time_series else None
    given = table.select(reader.named(options.given)) if options.given else None
    if options.groups is None:
        return {"given": given, "rows": rows}
    labels = table[reader.named(options.groups)[0]]
    if labels.null_count:
        place = reader.place(labels.is_null().index(True).as_py())
        raise ValueError(f"{reader.path}: {place}, column {options.groups!r}: the group is missing")
    return {"given": given, "rows": Groups(labels)}
