"""The coarse features of columns, in each row. They are in single precision."""

import numpy as np

from fsic_fast._core._bins import MAX_BINS, cut, find_bins, look_up
from fsic_fast._general._bins._bins import n_bins_in_use, n_even_bins
from fsic_fast._general._blocks import Block, Blocks, PerBlock
from fsic_fast._general._features._coarse import N_SMOOTH, coarse_features
from fsic_fast._general._features._one_column import MIN_FEATURE_ROWS
from fsic_fast._typing import Floats, Floats32


class RankFeatures:
    """Bins some ordered columns by a sample of shape (columns, rows), as suits `n` rows."""

    def __init__(self, sample: Floats, n: int, n_waves: int) -> None:
        ordered = np.sort(sample.astype(float, order="C"))
        self._edges, counts = cut(ordered, n_even_bins(n), MAX_BINS)
        counts = np.ascontiguousarray(counts[:, : n_bins_in_use(self._edges) if len(sample) else 2])
        self.n_values = np.count_nonzero(counts, axis=1)
        counts[self.n_values == 0] = 1  # A column may be missing in every row.
        self._tables = coarse_features(counts, n_waves, is_orthonormal=False).astype(np.float32)

    @classmethod
    def of(cls, values: PerBlock, blocks: Blocks, n_waves: int) -> "RankFeatures":
        return cls(blocks.weighted_margins(values), blocks.n_rows, n_waves)

    def smooth(self, values: Floats) -> Floats32:
        """Return an array of shape (features, rows), with each column's features together."""
        return self._look_up(values, self._tables[:, :N_SMOOTH])

    def detail(self, values: Floats, count: int | None = None) -> Floats32:
        """Likewise the detail, or only its first features."""
        return self._look_up(values, self._tables[:, N_SMOOTH:][:, :count])

    def _look_up(self, values: Floats, tables: Floats32) -> Floats32:
        (width, depth, n_bins), is_missing = tables.shape, np.isnan(values)
        has_gaps = is_missing.any()
        bins = find_bins(
            (np.where(is_missing, 0.0, values) if has_gaps else np.asarray(values, float)).T,
            self._edges,
        )
        assert bins is not None
        features = np.empty((width * depth, values.shape[1]), np.float32)
        sources = np.repeat(np.arange(width, dtype=np.int64), depth)
        look_up(bins, sources, np.ascontiguousarray(tables).reshape(len(sources), n_bins), features)
        if has_gaps:
            features[np.repeat(is_missing, depth, axis=0)] = np.nan
        return features


class Indicators:
    """The indicators of a column's labels, whose `codes` are whole numbers from 0.

    Beyond the `budget`, the commonest half keep their own, and the others share the rest. Ties and
    shares go by a hash of a label's rows, so that its spelling cannot matter. Labels of one row
    all join the last indicator: two sides would else pool such a row alike, and look dependent.
    """

    def __init__(self, codes: PerBlock, blocks: Blocks, budget: int) -> None:
        self._codes, totals = codes, np.zeros((3, 0))
        for block in blocks:
            own = codes(block)
            rng = np.random.Generator(np.random.PCG64(0).advance(block.first_row))
            present = own[own == own].astype(np.int64)
            # Whole numbers add up alike in any blocks.
            hashes = np.floor(rng.random(block.n_rows) * 2**20)[own == own]
            weights = None if block.weights is None else block.weights[own == own]
            found = np.array(
                [np.bincount(present, w, len(totals.T)) for w in (None, weights, hashes)], float
            )
            found[:2] *= block.times
            found[:, : len(totals.T)] += totals
            totals = found
        counts, weights, keys = totals[0], totals[1], totals[2] % 2**20
        order = np.lexsort((keys, -counts))[: np.count_nonzero(counts)]
        # Even one label has two indicators, as a group of labels is no single.
        self.n_labels, self.count = len(order), max(min(len(order), budget), 2)
        n_own = len(order) if len(order) <= budget else max(budget // 2, 2 * budget - len(order))
        others = order[n_own:][np.argsort(keys[order[n_own:]])]
        self._places = np.zeros(len(counts) + 1, np.int64)
        self._places[order[:n_own]] = np.arange(n_own)
        self._places[others] = n_own + np.arange(len(others)) % max(budget - n_own, 1)
        if len(order) > budget:
            self._places[:-1][counts == 1] = budget - 1
        # Together they give Pearson's χ², but rare ones weigh less.
        pooled = np.bincount(self._places[:-1], weights, self.count)
        self.scales = np.sqrt(weights.sum() / np.maximum(pooled, MIN_FEATURE_ROWS))

    def __call__(self, block: Block) -> Floats32:
        codes = self._codes(block)
        is_missing = np.isnan(codes)
        places = self._places[np.where(is_missing, -1, codes).astype(np.int64)]
        features = np.zeros((self.count, block.n_rows), np.float32)
        features[places, np.arange(block.n_rows)] = self.scales[places]
        features[:, is_missing] = np.nan
        return features
