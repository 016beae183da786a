"""The features of a side of any width: a cosine series in its ranks, and a few more.

The features lie in this order: principal components, the radius, functions of one column's
bins, and products of those.
"""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fsic_fast._core._bins import look_up, multiply
from fsic_fast._general._bins._bins import Bins, column_order
from fsic_fast._general._features._groups import FeatureGroups, Kind
from fsic_fast._general._features._interactions import interactions
from fsic_fast._general._features._many_columns import column_functions
from fsic_fast._general._features._one_column import column_features
from fsic_fast._general._features._principal import principal_map
from fsic_fast._typing import Floats32, Indices

# A group's null needs the covariances of its features, which cost their number squared.
MAX_GROUP_SIZE = 1024


@dataclass(frozen=True)
class RankSeries:
    """Maps bins to features.

    Feature i of those that are looked up is `values[i]` at the bin of column `sources[i]`. They
    begin with the scores, which `projection` turns into components, and `n_squares` squared scores.
    Each row of `factors` names the two features whose product is the next one.
    """

    sources: Indices
    values: Floats32
    projection: Floats32
    n_squares: int
    factors: Indices
    groups: FeatureGroups

    @property
    def count(self) -> int:
        return len(self.projection) + 1 + len(self.sources) + len(self.factors)

    @property
    def scores(self) -> slice:
        n_components, n_scores = self.projection.shape
        return slice(n_components + 1, n_components + 1 + n_scores)

    @property
    def leading(self) -> slice:
        """The scores of several columns; of one, its labels, or else its score and the square."""
        if self.projection.shape[1] > 1:
            return self.scores
        is_label = self.groups.kinds[0] == Kind.LABEL
        return slice(1, self.count if is_label else min(self.count, 3))

    @functools.cached_property
    def n_tested(self) -> int:
        """The leading features that are in groups. A very wide side only sums the others."""
        return int(self.groups.stops.max())

    def columns_of(self, feature: int) -> list[int]:
        """Return the binned columns behind a feature; none for a component or the radius."""
        own = feature - self.scores.start
        if own < len(self.sources):
            return [int(self.sources[own])] if own >= 0 else []
        left, right = self.factors[own - len(self.sources)]
        return sorted(self.columns_of(left) + self.columns_of(right))

    def evaluate(self, bins: NDArray[np.uint8], space: Floats32 | None = None) -> Floats32:
        """Return the features of some rows, of shape (features, rows), in `space`."""
        size, scores = self.count * bins.shape[1], self.scores
        features = (np.empty(size, np.float32) if space is None else space[:size]).reshape(
            self.count, -1
        )
        look_up(bins, self.sources, self.values, features[scores.start :][: len(self.sources)])
        multiply(features, self.factors)
        np.matmul(self.projection, features[scores], out=features[: len(self.projection)])
        features[scores.stop :][: self.n_squares].sum(axis=0, out=features[scores.start - 1])
        return features


def one_column_series(bins: Bins, n: float) -> RankSeries:
    values, groups = column_features(bins.counts[0], n, is_label=bins.n_labels(0) > 0)
    return RankSeries(
        np.zeros(len(values), np.int64),
        values.astype(np.float32),
        np.empty((0, 1), np.float32),
        0,
        np.empty((0, 2), np.int64),
        groups.shifted(1),  # past the radius, which is 0
    )


def many_column_series(
    bins: Bins, sample: NDArray[np.uint8], side: int, n: float, depth: float
) -> RankSeries:
    """Plan for `n` rows. Up to a `depth` of 1 the scores are tested alone; up to 2, the rest."""
    order = column_order(sample, side)
    own = column_functions(bins, order, n)
    scores = np.empty((own.n_scores, sample.shape[1]), np.float32)
    look_up(sample, own.sources[: len(scores)], own.values[: len(scores)], scores)
    projection = principal_map(scores)

    # Number the features: the components, the radius, the columns' own, and the products.
    n_components = len(projection)
    first_own = n_components + 1
    first_product = first_own + len(own.sources)
    factors, shares, n_pairs = interactions(own.atoms(first_own, order), first_product, n)
    clusters = first_own + own.bump_pairs()

    of = functools.partial(FeatureGroups.of, n_values=own.groups.n_values.max())
    prefixes = [size for size in (1, 4, 16, 64) if size < n_components] + [n_components]
    groups = [
        of(Kind.COMPONENTS, 0, prefixes if n_components else []),
        of(Kind.RADIUS, n_components),
        of(Kind.SCORES, first_own, min(own.n_scores, MAX_GROUP_SIZE)),
    ]
    n_bends, n_products = int(np.count_nonzero(own.degrees == 2)), len(factors)
    n_quadratic = n_bends + n_pairs
    further = [
        own.groups.shifted(first_own),
        own.label_sets.shifted(first_own),
        of(Kind.QUADRATIC, first_product - n_bends, [n_quadratic] if n_quadratic > 1 else []),
        of(Kind.INTERACTION, first_product + np.arange(n_products), shares=shares),
        of(Kind.CLUSTER, first_product + n_products + np.arange(len(clusters))),
    ]
    factors = np.vstack([factors, clusters], dtype=np.int64)
    n_tested = np.interp(depth, range(3), [0, own.n_scores, len(own.sources) + len(factors)])
    groups.append(FeatureGroups.joined(further).within(first_own + round(n_tested)))
    return RankSeries(
        own.sources, own.values, projection, own.n_squares, factors, FeatureGroups.joined(groups)
    )
