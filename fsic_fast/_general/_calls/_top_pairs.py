"""The strongest pairs of a screen, in memory that does not grow with the number of pairs."""

import itertools
from collections.abc import Iterator
from typing import Any

from fsic_fast._data._inputs import Inputs
from fsic_fast._data._options import check_choice, check_count, check_rng, check_workers
from fsic_fast._data._pair import NAN_POLICIES
from fsic_fast._data._progress import tracked
from fsic_fast._data._row_models import RowsOption
from fsic_fast._data._warnings import held_warnings, warn
from fsic_fast._general._calls._pairwise import ScreenCall, screen_all
from fsic_fast._general._calls._weighing import weighed
from fsic_fast._general._results._screen import not_tested
from fsic_fast._general._results._top_pairs import TopPairs
from fsic_fast._typing import Data, NanPolicy, Seed
from fsic_fast.exceptions import UntestedColumnWarning

# A part of the screen has at most the square of this many pairs, which take up to 200 MB.
PART_COLUMNS = 768


def top_pairs(
    x: Data,
    y: Data = None,
    *,
    k: int = 10_000,
    given: Data = None,
    rows: RowsOption = None,
    weights: Data = None,
    counts: Data = None,
    nan_policy: NanPolicy = "omit",
    progress: bool = False,
    rng: Seed = None,
    workers: int | None = None,
) -> Any:
    """Return the first `k` rows of ``pairwise(x, y).to_frame()``, without holding all pairs.

    The two agree up to rounding in single precision. The q-values count all pairs that were
    tested. A warning names the columns that were not.

    Parameters
    ----------
    x, y : array_like, frame or sparse matrix
        As for `pairwise`.
    k : int
        The most pairs to return.
    given, rows, weights, counts, nan_policy, progress, rng, workers
        As for `pairwise`.

    Returns
    -------
    frame
        Of the input's library, or of pandas for arrays. The strongest evidence comes first.

    Examples
    --------
    >>> import numpy as np
    >>> from fsic_fast import top_pairs
    >>> table = np.random.default_rng(0).standard_normal((300, 200))
    >>> table[:, 150] += table[:, 7] ** 2
    >>> top_pairs(table, k=1)[["x", "y"]].values.tolist()
    [['x[7]', 'x[150]']]
    """
    k = check_count("k", k, 1)
    check_rng(rng)
    inputs = Inputs([x] if y is None else [x, y], given, rows, weights, counts)
    found = strongest_pairs(inputs, k, nan_policy, check_workers(workers), progress)
    if found.reasons:
        warn("; ".join(not_tested(found.reasons, "")), UntestedColumnWarning)
    return found.to_frame()


def strongest_pairs(
    inputs: Inputs, k: int, nan_policy: NanPolicy, n_threads: int, progress: bool
) -> TopPairs:
    check_choice("nan_policy", nan_policy, NAN_POLICIES)
    with weighed(inputs) as kept:
        if kept.counts is not None:
            return TopPairs.of(screen_all(kept, nan_policy, n_threads, progress), k)
        return _in_parts(ScreenCall.of(kept, nan_policy, n_threads), k, progress)


def _in_parts(call: ScreenCall, k: int, progress: bool) -> TopPairs:
    table = call.load(is_whole=False)
    names, is_symmetric = table.census.names, len(table.entries) == 1
    found = TopPairs(k, names[0], names[-1], table.census.backend or "pandas")
    parts = list(_parts(len(names[0]), len(names[-1]), is_symmetric))
    with held_warnings() as notices:
        for part in tracked(parts, progress, "pair", sum(map(_n_pairs, parts)), _n_pairs):
            result = call.run(table.part(*part), progress=False)
            found.add(result, part[0].start, part[-1].start, is_whole_symmetric=is_symmetric)
    for notice in dict.fromkeys(notices):
        warn(*notice)
    return found


def _parts(n_x: int, n_y: int, is_symmetric: bool) -> Iterator[tuple[range, ...]]:
    """Yield some columns of x and some of y. One range is tested against itself."""
    # Against a narrow side, the other may be wider.
    steps = (PART_COLUMNS**2 // min(other, PART_COLUMNS) for other in (n_y, n_x))
    x, y = (
        [range(start, min(start + step, n)) for start in range(0, n, step)]
        for n, step in zip((n_x, n_y), steps, strict=True)
    )
    if not is_symmetric:
        return itertools.product(x, y)
    return itertools.chain(zip(x), itertools.combinations(x, 2))


def _n_pairs(part: tuple[range, ...]) -> int:
    width = len(part[0])
    return width * len(part[1]) if len(part) == 2 else width * (width - 1) // 2
