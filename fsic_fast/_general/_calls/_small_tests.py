"""The grid test on batches of small samples with one column a side, in compiled steps.

Most such samples need no more than their p-value, and Python would take most of the time. Where one
may need a closer look at its rows, a reading as ids, permutations or a check of far values, it is
left *unsettled* for `_on_grids.py`, which has the same features and tails.
"""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fsic_fast._core._bins import MAX_BINS, cut
from fsic_fast._core._cells import Grid, Side, harmonic_tails
from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._core._glance import MIN_KEY_VALUES
from fsic_fast._core._small import BinFeatures, bin_columns, covariances
from fsic_fast._data._levels import MAX_LEVELS
from fsic_fast._data._row_dependence._copies import may_show_copies
from fsic_fast._data._row_dependence._observation import pairs_in_doubt
from fsic_fast._data._samples import MAX_SAMPLED
from fsic_fast._data._schema import Schema
from fsic_fast._general._bins._bins import n_even_bins
from fsic_fast._general._bins._ids import may_have_ids
from fsic_fast._general._features._one_column import resolution
from fsic_fast._general._features._weights import SAME_KIND_BONUS, kind_weights
from fsic_fast._general._sums._counts import feature_matrix
from fsic_fast._general._tail._grid import ONE_PAIR_ROWS, main_rarity, weighted_side
from fsic_fast._typing import Flags, Floats, Indices

# A column needs three values to have a far one. Two more bins lie beyond its values.
MIN_BINS_FOR_FAR = 5


class SmallTests(NamedTuple):
    schemas: tuple[Schema, Schema]
    is_vouched: bool
    # Whether the user asked for the closed form, even where it is conservative.
    is_asymptotic: bool

    @property
    def is_label(self) -> NDArray[np.uint8]:
        return np.array([bool(own.levels) and not own.ordered for own in self.schemas], np.uint8)

    def suit(self, n_rows: int) -> bool:
        """Tell whether the columns are single, and all of these rows fix their bins."""
        x, y = self.schemas
        has_few_labels = all(len(own.levels.get(0, ())) <= MAX_LEVELS for own in self.schemas)
        return x.width == y.width == 1 and has_few_labels and ONE_PAIR_ROWS <= n_rows <= MAX_SAMPLED

    def run(self, values: Floats) -> tuple[Floats, Floats]:
        """Take an array of shape (2, tests, rows), with a label as its code.

        Returns the statistics and the log p-values, which are NaN for an unsettled test.
        """
        _, n_tests, n = values.shape
        columns, found = values.reshape(-1, n), np.full((2, n_tests), np.nan)
        ordered = np.sort(columns)
        if math.isnan(ordered[:, -1].max()):
            return found[0], found[1]
        edges = cut(ordered, n_even_bins(n), MAX_BINS)[0]
        is_label = self.is_label.repeat(n_tests)
        for side, schema in enumerate(self.schemas):
            if schema.levels:
                codes = np.arange(MAX_BINS)
                own = np.where(codes < schema.most_levels, codes, np.inf)
                edges[side * n_tests : (side + 1) * n_tests] = own
        bins, counts, n_bins, is_new = bin_columns(columns, edges)

        is_tied = ordered[:, 1:] == ordered[:, :-1]
        has_ties = bool(is_tied.any())
        is_open = np.zeros(n_tests, bool)
        if has_ties:
            matter = self._ties_matter(columns, is_label, is_tied.any(axis=1), n_bins)
            is_open |= matter[:n_tests] | matter[n_tests:]
        if not self.is_vouched and (pairs := pairs_in_doubt(columns, is_label)):
            is_open[pairs] = True

        # Neighbouring tests with the same margins, as all untied ones have, share their features.
        starts = (is_new[1:n_tests] | is_new[n_tests + 1 :]).nonzero()[0].tolist()
        for start, stop in itertools.pairwise([0, *(own + 1 for own in starts), n_tests]):
            if is_open[start:stop].all():
                continue
            x, y = (
                _margin(counts[c, : n_bins[c]].tobytes(), n, bool(is_label[c]))
                for c in (start, n_tests + start)
            )
            if x.side.count and y.side.count and (self.is_asymptotic or n >= x.rarity * y.rarity):
                grid, of_y = Grid(x.side, y.side, n, SAME_KIND_BONUS, 1), bins[n_tests:]
                sums = covariances(x.features, bins[start:stop], y.features, of_y[start:stop])
                found[0, start:stop], found[1, start:stop] = grid.log_inverse_p(sums), grid.entropy
        log_pvalues = harmonic_tails(found[0], found[1])
        if has_ties:
            may_be_far = (is_tied[:, 0] | is_tied[:, -1]) & (n_bins >= MIN_BINS_FOR_FAR)
            may_be_far = (may_be_far & (is_label == 0)).reshape(2, -1).any(axis=0)
            is_open |= may_be_far & (log_pvalues <= math.log(SIGNIFICANCE))
        log_pvalues[is_open | np.isnan(found[0])] = np.nan
        return found[0], log_pvalues

    def _ties_matter(
        self, columns: Floats, is_label: NDArray[np.uint8], is_tied: Flags, n_bins: Indices
    ) -> Flags:
        """Tell which columns may hold ids, or show copies of rows."""
        n_tests, n = len(columns) // 2, columns.shape[1]
        found = np.repeat([bool(may_have_ids(own)) for own in self.schemas], n_tests)
        found &= is_tied & (n_bins > resolution(n, 3)[0])
        found[found] = (np.floor(whole := columns[found]) == whole).all(axis=1)
        keys = np.flatnonzero(is_tied & (n_bins > MIN_KEY_VALUES) & ~found)
        if len(keys) and not self.is_vouched:
            others = (keys + n_tests) % len(columns)
            found[keys] = may_show_copies(columns[keys], columns[others], is_label[others])
        return found


class _Margin(NamedTuple):
    features: BinFeatures
    side: Side
    rarity: float


@functools.lru_cache(maxsize=32)
def _margin(counts: bytes, n: int, is_label: bool) -> _Margin:
    features, groups = feature_matrix(np.frombuffer(counts), n, is_label)
    side = weighted_side(groups, kind_weights(n), n)
    return _Margin(BinFeatures(features), side, main_rarity(side) if side.count else 0)
