"""`independence_test` and `pairwise` on Dask collections."""

import itertools
from collections.abc import Iterator

from fsic_fast._data._inputs import Inputs, joined_inputs
from fsic_fast._data._options import check_rng, check_workers
from fsic_fast._data._row_models import TimeSeries, vouches
from fsic_fast._data._samples import MAX_HELD_ROWS
from fsic_fast._data._sources._dask import DaskSource, pieces_in_turn
from fsic_fast._general._calls._disk_design import needs_only_sums, on_disk
from fsic_fast._general._calls._independence_test import independence_test_on, single_test
from fsic_fast._general._calls._pairwise import screen_all
from fsic_fast._general._calls._screening import plain_outcomes, screen_batches
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._results._pairwise import PairwiseResult
from fsic_fast._inference._method import PValueMethod
from fsic_fast._typing import NanPolicy, Seed


def independence_test_on_dask(inputs: Inputs, nan_policy: NanPolicy, rng: Seed) -> DependenceResult:
    source = DaskSource(inputs.sides[0], inputs.sides[1], nan_policy)
    if _is_plain(inputs):
        return independence_test_on(source, inputs.rows, rng)
    check_rng(rng)
    if isinstance(found := _read(inputs), Inputs):
        return single_test(found, PValueMethod.of(None, rng), nan_policy, check_workers(None))
    with on_disk(found, nan_policy) as coded:
        return coded.test(lambda: independence_test_on(source, "independent", rng))


def pairwise_on_dask(inputs: Inputs, nan_policy: NanPolicy) -> PairwiseResult:
    source, n_threads = (
        DaskSource(inputs.sides[0], inputs.sides[-1], nan_policy),
        check_workers(None),
    )
    if _is_plain(inputs):
        # Dask's own workers already use every core.
        return screen_batches(source, len(inputs.sides) == 1, vouches(inputs.rows), 1)
    if isinstance(found := _read(inputs), Inputs):
        return screen_all(found, nan_policy, n_threads, progress=False)
    with on_disk(found, nan_policy) as coded:
        return coded.screen(lambda: plain_outcomes(source, coded.census, 1), n_threads, False)


def _is_plain(inputs: Inputs) -> bool:
    has_model = not (vouches(inputs.rows) or inputs.rows is None)
    return not (has_model or inputs.is_weighed) and inputs.given is None


def _read(inputs: Inputs) -> Inputs | Iterator[Inputs]:
    """Return one batch if the rows are few or must be in memory, and else an iterator."""
    named = {"x": inputs.sides[0], "y": inputs.sides[-1]} | inputs.by_name()
    pieces = (dict(zip(named, own, strict=True)) for own in pieces_in_turn(named))
    batches = (inputs.mapped(lambda name, _, own=own: own[name]) for own in pieces)  # type: ignore[misc]
    held, n_rows, is_held = [], 0, isinstance(inputs.rows, TimeSeries)
    for batch in batches:
        held.append(batch)
        n_rows += batch.n_rows
        if n_rows > MAX_HELD_ROWS and not is_held:
            if needs_only_sums(joined_inputs(held).given):
                return itertools.chain(held, batches)
            is_held = True
    return joined_inputs(held)
