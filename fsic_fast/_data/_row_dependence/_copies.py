"""Whether rows are repeated, as by a join, a resampling or a file that was appended twice.

Rows that tie in a *key*, a column with many values, are compared with those that have its next
value. Dependence makes both sorts of pairs alike in another column. Only copies make the first sort
more so. If a share κ of the ties are copies, sets of m rows multiply each variance by 1 + κ(m − 1).
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fsic_fast._core._glance import MIN_KEY_VALUES
from fsic_fast._core._ties import are_whole, compare_sets, gains_of_ties
from fsic_fast._core._whiteness import rough_scores
from fsic_fast._data._row_dependence._samples import ROWS_PER_VALUE, Layout, ValueSample, as_one
from fsic_fast._typing import Flags, Floats, Indices

# Ties in a column with a tie chance beyond the first are less and less taken for copies, and from
# the second not at all: there they are what dependence looks like.
FINE, COARSE = 0.01, 0.015
# A joint key takes columns until, if they were independent, its ties would be this rare.
JOINT_TIE_CHANCE = 0.001
# Fractions seldom repeat exactly for any other reason, so they may tie this many times as often.
FRACTION_ALLOWANCE = 5
# A few values that each have over this many times the rows of any other are atoms, such as 0.
MAX_ATOMS, ATOM_RATIO = 8, 4
# Chance passes this z-score in about one of a thousand pairs with ties.
CLEAR_GAIN = 3.7
# A glance compares other rows than the closer look, so it asks for only this share of the evidence.
GLANCE_SHARE = 0.5
# A key determines a column that ties in this share of its pairs. In sets of under that many rows,
# half of it will do, as a few distinct rows may share a value of the key.
DETERMINED, SMALL_SET = 0.9, 12


class Key(NamedTuple):
    """What the ties of one column show of all the others."""

    # It is −1 for a joint key.
    column: int
    # The share of its ties that are exact copies in each column.
    copied: Floats
    # The correlation of each column within its ties, if it is no id: a join of two levels.
    shared: Floats
    # The columns that it determines, if it is a label.
    determines: Flags
    # The rows of a row's set, on average; and on average over the pairs of rows.
    size: float
    pair_size: float
    # The chance that two rows tie in it, and the factor by which exact copies may exceed `FINE`.
    tie_chance: float
    allowance: float

    def among(self, columns: list[int]) -> "Key":
        """Keep only some columns, which need not include the key."""
        return self._replace(
            column=columns.index(self.column) if self.column in columns else -1,
            copied=self.copied[columns],
            shared=self.shared[columns],
            determines=self.determines[columns],
        )

    def inflation(self, shares: Floats, allowance: float) -> Floats:
        """Large sets also make the tail heavier, which `pair_size` allows for."""
        whole = 1 + shares * (self.size - 1 + shares * (self.pair_size - self.size))
        fineness = (COARSE - self.tie_chance / allowance) / (COARSE - FINE)
        return np.asarray(whole ** min(max(fineness, 0), 1))


def joint_key(tie_chances: Iterable[tuple[int, float]]) -> tuple[int, ...]:
    """If no column is fine enough to tell the rows apart, choose the finest that do so together.

    Two more must be left to show the copies.
    """
    chances = {}
    for column, chance in tie_chances:
        if chance < JOINT_TIE_CHANCE:
            return ()
        chances[column] = chance
    finest = sorted(chances, key=chances.__getitem__)[:-2]
    products = np.cumprod([chances[column] for column in finest])
    chosen = finest[: 1 + np.count_nonzero(products >= JOINT_TIE_CHANCE)]
    return tuple(chosen) if len(chosen) > 1 else ()


def examined(samples: Iterable[ValueSample], layout: Layout) -> list[Key]:
    """Return the keys whose ties show something."""
    return [key for sample in samples if (key := _examine(sample, layout))]


def copy_inflation(keys: list[Key], layout: Layout, *, is_adjusted: bool) -> Floats | None:
    """Return each pair's rows over the independent rows that they are worth; None if all are 1.

    What is given may explain why tied rows are alike, so then only exact copies count.
    """
    if not keys:
        return None
    x, y = np.array(layout.x), np.array(layout.y)
    inflation = np.ones((len(x), len(y)))
    for key in keys:
        # A pair is copied as far as both of its columns are.
        of_columns = key.inflation(key.copied, key.allowance)
        np.maximum(inflation, np.minimum.outer(of_columns[x], of_columns[y]), out=inflation)
        if not is_adjusted:
            own = _beside(key.column, key.inflation(key.shared, 1) - 1, x, y)
            np.maximum(inflation, 1 + own, out=inflation)
    for key in keys:
        inflation[_beside(key.column, key.determines, x, y) > 0] = 1
    if layout.x == layout.y:
        np.fill_diagonal(inflation, 1)
    return inflation if inflation.max() > 1 else None


def may_show_copies(keys: Floats, others: Floats, is_label: NDArray[np.uint8]) -> Flags:
    """Glance at many pairs of a key and another column. It errs towards yes."""
    order = np.argsort(keys) + np.arange(0, keys.size, keys.shape[1])[:, None]
    keys, others = keys.take(order), others.take(order)
    scores = np.ascontiguousarray(rough_scores(others, is_label)[:, 0])
    found, n_sets = gains_of_ties(keys, others, scores, is_label, ROWS_PER_VALUE)
    return np.asarray(_is_clear(found, keys.shape[1], n_sets, GLANCE_SHARE).any(axis=0))


def _is_clear(found: Floats, n_rows: int, n_sets: Any, share: float = 1) -> Flags:
    """Judge what `compare_sets` found, by a `share` of the usual evidence."""
    _, between, at_random, gains, squares = found.swapaxes(0, 1)
    is_clear = gains * np.abs(gains) > share * CLEAR_GAIN**2 * squares
    # A column that hardly ties otherwise needs only one copy.
    by_chance = (1 - at_random[0] + 1 / n_rows) * n_sets
    is_clear[0] |= (between[0] == 1) & (gains[0] > share * 20 * by_chance)
    return np.asarray(is_clear)


def _beside(key: int, values: Floats | Flags, x: Indices, y: Indices) -> Floats:
    """Spread something of each column over its pair with the key."""
    return np.asarray(np.outer(x == key, values[y]) + np.outer(values[x], y == key), float)


def _examine(sample: ValueSample, layout: Layout) -> Key | None:
    key, is_joint = list(sample.key), len(sample.key) > 1
    order = np.lexsort(sample.values[key[::-1]])
    values = sample.values.take(order, axis=1)
    own = as_one(values[key])
    starts = np.flatnonzero(np.concatenate([[True], own[1:] != own[:-1], [True]]))
    if len(starts) <= MIN_KEY_VALUES:
        return None
    sizes = _without_atoms(sample.counts[order[starts[:-1]]].astype(float))
    n, pairs = sizes.sum(), sizes * (sizes - 1)
    tie_chance = pairs.sum() / n**2 / 2**sample.level
    is_label = not is_joint and layout.is_label[key[0]]
    if not tie_chance or (tie_chance >= COARSE * FRACTION_ALLOWANCE and not is_label):
        return None
    scores = np.ascontiguousarray(rough_scores(values, layout.is_label)[:, 0])
    found = compare_sets(values, scores, layout.is_label, starts.astype(np.int64), pairs)
    within, between, at_random, gains, squares = found.swapaxes(0, 1)
    is_clear = _is_clear(found, len(own), np.count_nonzero(pairs))
    is_clear[:, key] = False
    if not is_clear.any():
        return None
    same, size = 1 - within[0], 1 + pairs.sum() / n
    determines = is_clear[0] & (same > DETERMINED) & bool(is_label and size > 2)
    # A margin of two standard errors, as a cell of many features tells a small excess.
    shares = (between - within) / (at_random + 1e-12) * (1 + 2 * np.sqrt(squares) / (gains + 1e-12))
    copied, shared = shares.clip(0, 1) * is_clear
    # An effect of an id also adds ties, but few beside those that a coarse column has anyway.
    is_determined = (same > DETERMINED) | ((copied > DETERMINED / 2) & (size < SMALL_SET))
    copied *= is_determined | (same > 10 * (1 - between[0])) | (size < 1.5)
    # Nor is a smooth function of the key a copy.
    np.minimum(copied, 3 * between[1] / (at_random[1] + 1e-12), out=copied)
    is_fraction = not (is_joint or is_label or are_whole(own))
    # A column that the user made a label is one, unless its values hardly repeat.
    copied[key] = not is_label or size <= 2
    if is_joint:
        # Other columns may be functions of these, and then neighbouring values are alike in them
        # too. Rows are copies as far as most columns show it without that.
        others = np.delete(copied * (between[1] > at_random[1] / 2), key)[
            np.delete(at_random[0], key) > 0
        ]
        np.minimum(
            copied, np.quantile(others, 0.5, method="lower") if len(others) else 0, out=copied
        )
    pair_size = float(sizes**2 @ sizes / (sizes @ sizes))
    return Key(
        -1 if is_joint else key[0],
        copied,
        shared * is_fraction,
        determines,
        size,
        pair_size,
        tie_chance,
        FRACTION_ALLOWANCE**is_fraction,
    )


def _without_atoms(sizes: Floats) -> Floats:
    largest = np.sort(sizes)[: -MAX_ATOMS - 2 : -1]
    steps = np.flatnonzero(largest[:-1] > ATOM_RATIO * largest[1:])
    return sizes * (sizes < largest[steps[-1]]) if len(steps) else sizes
