"""`independence_test` and `pairwise` on Dask collections, with `given` or a model of the rows."""

import itertools
from collections.abc import Iterator
from typing import Any

import narwhals.stable.v2 as nw

from fsic_fast._data._batches import as_row_set, join_rows
from fsic_fast._data._options import check_rng, check_workers
from fsic_fast._data._row_models import Groups, RowsOption, TimeSeries, design_inputs, vouches
from fsic_fast._data._sources._dask import DaskSource, pieces_in_turn
from fsic_fast._general._calls._disk_design import (
    MAX_HELD_ROWS,
    DesignBatch,
    needs_only_sums,
    on_disk,
)
from fsic_fast._general._calls._independence_test import independence_test, independence_test_on
from fsic_fast._general._calls._pairwise import pairwise
from fsic_fast._general._calls._screening import plain_outcomes, screen_batches
from fsic_fast._general._calls._screening_with_design import ScreenInput, screen_columns
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._results._pairwise import PairwiseResult
from fsic_fast._typing import Data, NanPolicy, Seed


def independence_test_on_dask(
    x: Data, y: Data, given: Data, rows: RowsOption, nan_policy: NanPolicy, rng: Seed
) -> DependenceResult:
    source, is_vouched = DaskSource(x, y, nan_policy), vouches(rows)
    if given is None and (rows is None or is_vouched):
        return independence_test_on(source, rows, rng)
    check_rng(rng)
    found = _read(x, y, given, rows)
    if isinstance(found, DesignBatch):
        return independence_test(
            *found.sides, **_options(found, rows), nan_policy=nan_policy, rng=rng
        )
    with on_disk(found, nan_policy, is_vouched=is_vouched) as coded:
        return coded.test(lambda: independence_test_on(source, "independent", rng))


def pairwise_on_dask(
    x: Data, y: Data, given: Data, rows: RowsOption, nan_policy: NanPolicy
) -> PairwiseResult:
    source, is_vouched = DaskSource(x, x if y is None else y, nan_policy), vouches(rows)
    if given is None and (rows is None or is_vouched):
        # Dask's own workers already use every core.
        return screen_batches(source, y is None, is_vouched, 1)
    found = _read(x, y, given, rows)
    if isinstance(found, DesignBatch):
        return pairwise(*found.sides, **_options(found, rows), nan_policy=nan_policy)
    with on_disk(found, nan_policy, is_vouched=is_vouched) as coded:
        table = ScreenInput(
            coded.census, coded.columns, lambda: plain_outcomes(source, coded.census, 1)
        )
        return screen_columns(table, coded.design, check_workers(None), False)


def _read(x: Data, y: Data, given: Data, rows: RowsOption) -> DesignBatch | Iterator[DesignBatch]:
    """Return one batch if the rows are few or must be in memory, and else an iterator."""
    inputs = {"x": x, "y": x if y is None else y} | design_inputs(given, rows)
    inputs = {name: own for name, own in inputs.items() if own is not None}
    named = (dict(zip(inputs, piece, strict=True)) for piece in pieces_in_turn(inputs))
    batches = (
        DesignBatch(
            [own["x"], own["y"]][: 1 + (y is not None)], own.get("given"), own.get("Groups")
        )
        for own in named
    )
    held, n_rows, is_held = [], 0, isinstance(rows, TimeSeries)
    for batch in batches:
        held.append(batch)
        n_rows += batch.sides[0].shape[0]
        if n_rows > MAX_HELD_ROWS and not is_held:
            if needs_only_sums(_joined([own.given for own in held])):
                return itertools.chain(held, batches)
            is_held = True
    sides, given, groups = zip(*held, strict=True)
    return DesignBatch(
        list(map(_joined, zip(*sides, strict=True))), _joined(given), _joined(groups)
    )


def _joined(parts: Any) -> Data:
    if parts[0] is None:
        return None
    return nw.to_native(join_rows([as_row_set(own, "x") for own in parts]), pass_through=True)


def _options(batch: DesignBatch, rows: RowsOption) -> dict[str, Any]:
    return {
        "given": batch.given,
        "rows": Groups(batch.groups) if isinstance(rows, Groups) else rows,
    }
