"""How many rows a sample has, and which."""

import functools

import numpy as np

from fsic_fast._data._columns import Rows
from fsic_fast._data._pair import Pair, golden_keys
from fsic_fast._typing import Indices

# Tuning costs some twenty passes over its rows, so their number is capped.
MAX_TRAINING_ROWS = 16_384
# Wide data trains on fewer rows, down to the second number, to hold about this many values.
MAX_TRAINING_VALUES, MIN_CAPPED_ROWS = 2**23, 1024

# The sample that fixes the bins has this many values, within these numbers of rows.
SAMPLE_VALUES, MIN_SAMPLED, MAX_SAMPLED = 2**20, 1024, 16_384
# Up to this many rows of a file, or of a table with counts, are tested as a table in memory.
MAX_HELD_ROWS = 2 * MAX_SAMPLED


def sample_size(n_columns: int) -> int:
    return min(max(SAMPLE_VALUES // n_columns, MIN_SAMPLED), MAX_SAMPLED)


@functools.lru_cache(maxsize=8)
def spread_positions(n: int, count: int) -> Indices:
    positions = ((np.arange(count) + golden_keys(0, count)) * (n / count)).astype(np.int64)
    positions.flags.writeable = False
    return positions


def spread_rows(pair: Pair, count: int) -> Rows:
    """Pick one kept row from each of `count` equal stretches, at offsets that follow no period."""
    n = pair.n_samples
    if n <= count:
        return pair.kept_rows() if len(pair.skipped) else slice(None)
    positions = spread_positions(n, count)
    return pair.rows_at(positions) if len(pair.skipped) else positions


def max_training_rows(n_columns: int) -> int:
    fitting = MAX_TRAINING_VALUES // n_columns
    return min(MAX_TRAINING_ROWS, max(MIN_CAPPED_ROWS, fitting))
