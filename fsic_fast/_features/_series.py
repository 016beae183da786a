"""The features of a side of any width: a cosine series in its ranks, and a few more.

The features lie in this order: principal components, the radius, functions of one column's
bins, and products of those.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fsic_fast._core._bins import look_up, multiply
from fsic_fast._core._shapes import shapes
from fsic_fast._features._bins import Bins
from fsic_fast._features._groups import Groups, Kind
from fsic_fast._features._interactions import interactions
from fsic_fast._features._one_column import FEWEST_ROWS, FIRST_KINDS, column_features
from fsic_fast._features._principal import MAX_COMPONENTS, principal_map
from fsic_fast._typing import Floats, Indices, Lines

# The cosines that a side's columns share, so that time grows no faster than the columns.
SHARED_WAVES = 24
# Two columns get a grid of up to this many bumps each way.
MAX_CLUSTER_STEPS = 10
# A group's null needs the covariances of its features, which cost their number squared.
MAX_GROUP_SIZE = 1024


@dataclass(frozen=True)
class RankSeries:
    """Maps bins to features.

    Feature i of those that are looked up is `values[i]` at the bin of column `sources[i]`. They
    begin with the trends, which `projection` turns into components, and `n_extremes` extremes.
    Each row of `factors` names the two features whose product is the next one.
    """

    sources: Indices
    values: Lines
    projection: Lines
    n_extremes: int
    factors: Indices
    groups: Groups

    @property
    def count(self) -> int:
        return len(self.projection) + 1 + len(self.sources) + len(self.factors)

    @property
    def trends(self) -> slice:
        n_components, n_trends = self.projection.shape
        return slice(n_components + 1, n_components + 1 + n_trends)

    @functools.cached_property
    def n_tested(self) -> int:
        """The leading features that are in groups. A very wide side only sums the others."""
        return int(self.groups.stops.max())

    def evaluate(self, bins: NDArray[np.uint8], space: Lines | None = None) -> Lines:
        """Return the tested features of some rows, of shape (features, rows), in `space`."""
        size, trends = self.count * bins.shape[1], self.trends
        lines = (np.empty(size, np.float32) if space is None else space[:size]).reshape(self.count, -1)
        look_up(bins, self.sources, self.values, lines[trends.start :][: len(self.sources)])
        multiply(lines, self.factors)
        np.matmul(self.projection, lines[trends], out=lines[: len(self.projection)])
        lines[trends.stop :][: self.n_extremes].sum(axis=0, out=lines[trends.start - 1])
        return lines[: self.n_tested]


def one_column_series(bins: Bins, n: float) -> RankSeries:
    values, groups = column_features(bins.counts[0], n, is_label=bins.n_labels(0) > 0)
    table = groups.table.copy()
    table[:2] += 1  # past the radius, which is 0
    return RankSeries(
        np.zeros(len(values), np.int64),
        values.astype(np.float32),
        np.empty((0, 1), np.float32),
        0,
        np.empty((0, 2), np.int64),
        Groups(table),
    )


def many_column_series(bins: Bins, sample: NDArray[np.uint8], n: float, depth: int) -> RankSeries:
    """Plan for `n` rows. Each column is tested alone by its first `depth` kinds of function."""
    n_values = np.count_nonzero(bins.counts, axis=1)
    own = _OwnFunctions(bins, n_values, n)
    n_trends = int(np.count_nonzero(own.kinds == Kind.TREND))
    trends = np.empty((n_trends, sample.shape[1]), np.float32)
    look_up(sample, own.sources[:n_trends], own.values[:n_trends], trends)
    projection = principal_map(trends)

    first, n_components = len(projection) + 1, len(projection)
    factors, shares, n_pairs = interactions(own.atoms(first), first + len(own.sources), n)
    bumps = [first + np.flatnonzero(own.sources[own.kinds == Kind.BUMP] == c) for c in own.gridded]
    clusters = np.empty((0, 2), np.int64)
    if bumps:
        offset = int(np.argmax(own.kinds == Kind.BUMP))
        clusters = offset + np.stack(np.meshgrid(*bumps), axis=-1).reshape(-1, 2)

    of = functools.partial(Groups.of, n_values=n_values.max())
    tested = np.flatnonzero(
        own.kinds == Kind.TREND if depth == 1 else np.full(len(own.kinds), depth)
    )
    products = first + len(own.sources)
    n_bends = int(np.count_nonzero(own.kinds == Kind.BEND))
    sizes = np.unique(np.minimum(4 ** np.arange(5), n_components))[-min(n_components, 5) or 5 :]
    groups = [
        of(Kind.COMPONENTS, 0, sizes[sizes > 0], shares=1),
        of(Kind.RADIUS, first - 1),
        of(Kind.TRENDS, first, min(n_trends, MAX_GROUP_SIZE)),
        Groups.of(
            own.kinds[tested],
            first + tested,
            n_values=np.where(own.levels < 0, n_values[own.sources], 2)[tested],
            columns=bins.user_columns()[own.sources[tested]],
            levels=own.levels[tested],
        ),
        of(Kind.INTERACTION, products + np.arange(len(factors)), shares=shares),
        of(Kind.CLUSTER, products + len(factors) + np.arange(len(clusters))),
    ]
    if n_bends + n_pairs > 1:
        groups.append(of(Kind.QUADRATIC, products - n_bends, n_bends + n_pairs))
    n_extremes = int(np.count_nonzero(own.kinds == Kind.EXTREMES))
    factors = np.vstack([factors, clusters])
    return RankSeries(
        own.sources, own.values, projection, n_extremes, factors, Groups.joined(groups)
    )


class _OwnFunctions:
    """The features that each depend on one column: trends, extremes, others, and last the bends."""

    def __init__(self, bins: Bins, n_values: Indices, n: float) -> None:
        width, n_bins = bins.counts.shape
        # Two labels act as two numbers do.
        n_labels = {c: size for c in bins.schema.levels if (size := bins.n_labels(c)) > 2}
        is_number = np.ones(width, bool)
        is_number[list(n_labels)] = False
        n_varying = max(int(np.count_nonzero(n_values > 1)), 1)
        n_waves = max(SHARED_WAVES // n_varying, 3) * (n_varying <= MAX_COMPONENTS >= width / 2)
        steps = int(min(MAX_CLUSTER_STEPS, math.sqrt(n / FEWEST_ROWS)))
        fine = np.flatnonzero(is_number & (n_values >= 2 * steps))
        self.gridded = fine if len(fine) == n_varying == 2 and steps >= 4 else fine[:0]
        n_bumps = steps * (len(self.gridded) > 0)
        values = shapes(bins.counts, n_waves, n_bumps, 0)

        # A column of m values has m − 1 functions that differ. The trend stands for a flag's step.
        degrees = np.array([1, 2, *range(1, n_waves + 1), *[0] * n_bumps])
        kinds = np.array(
            [*FIRST_KINDS, *[Kind.WAVE] * n_waves][: 2 + n_waves] + [Kind.BUMP] * n_bumps
        )
        is_used = is_number & (np.maximum(degrees, 2)[:, None] < n_values)
        is_used[0], is_used[2 + n_waves :] = is_number, np.isin(np.arange(width), self.gridded)
        functions, sources = np.nonzero(is_used)
        labelled = np.repeat(list(n_labels), list(n_labels.values())).astype(np.int64)
        levels = np.concatenate([np.arange(size) for size in (0, *n_labels.values())])
        shares = bins.counts[labelled, levels + 1] / bins.counts[0].sum()
        indicators = math.sqrt(2) * ((np.arange(n_bins) == levels[:, None] + 1) - shares[:, None])

        kinds = np.append(np.full(len(levels), Kind.TREND), kinds[functions])
        order = np.argsort(kinds == Kind.BEND, kind="stable")
        self.kinds: Indices = kinds[order]
        self.sources: Indices = np.append(labelled, sources)[order]
        self.levels: Indices = np.append(levels, np.full(len(sources), -1))[order]
        self.values: Lines = np.vstack([indicators, values[sources, functions]]).astype(np.float32)[
            order
        ]
        self._degrees = np.append(np.ones(len(levels), int), degrees[functions])[order]
        self._n_values = n_values[self.sources]

    def atoms(self, first: int) -> tuple[tuple[int, int, int], ...]:
        """List the factors of interactions as (column, feature, degree)."""
        is_cosine = np.isin(self.kinds, (Kind.STEP, Kind.BEND, Kind.WAVE))
        is_flag = (self.kinds == Kind.TREND) & ((self.levels >= 0) | (self._n_values == 2))
        lines = np.flatnonzero(is_cosine | is_flag)
        columns = (
            self.sources[lines].tolist(),
            (first + lines).tolist(),
            self._degrees[lines].tolist(),
        )
        return tuple(sorted(zip(*columns, strict=True)))
