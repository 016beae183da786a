"""The share of y that x accounts for: R² of y's score, or Goodman and Kruskal's τ of its labels.

Each function here returns the root of that share, the correlation ratio η, which is on the scale of
the effect size. Of several sets of x's functions, it takes the one that gains most beyond chance.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fsic_fast._core._effects import correlation_ratio, gain_beyond_chance
from fsic_fast._core._shapes import shapes
from fsic_fast._general._blocks import Block
from fsic_fast._general._features._coarse import N_SMOOTH, gram_schmidt
from fsic_fast._general._features._groups import Kind
from fsic_fast._general._features._sets import FeatureSet
from fsic_fast._general._findings._bases import Basis
from fsic_fast._general._findings._histogram import Histogram
from fsic_fast._general._findings._strength import N_COMPONENTS, ScoreSums, whitening
from fsic_fast._general._pipeline import lagged
from fsic_fast._general._side import SideFeatures
from fsic_fast._typing import Floats, Indices

# With fewer, chance alone lifts an adjusted R² past that of a right and smaller fit.
MIN_ROWS_PER_FUNCTION = 4


def best_ratio(fits: Iterable[tuple[float, float]], n: float) -> float:
    """Each fit is the R² in the sample, and its number of functions. There are n effective rows."""
    square, k = max(fits, key=lambda fit: gain_beyond_chance(fit[0] ** 0.5, fit[1], 1, n))
    return correlation_ratio(square, k, n)


def ratio_in_table(
    table: Floats, is_y_ordered: bool, bases: Sequence[Basis], n: float, *, is_x_label: bool = True
) -> float:
    """Fit y by each basis, and by the rows of the `table` of counts as labels."""
    shares = table / table.sum()
    x_shares, y_shares = shares.sum(axis=1), shares.sum(axis=0)
    covariances = shares - np.outer(x_shares, y_shares)
    # The squared distance of each value of y from the mean.
    squares = 1 - 2 * y_shares + y_shares @ y_shares
    if is_y_ordered:
        score = shapes(y_shares[None], 0, 0, 0)[0, 0]
        covariances, squares = covariances @ score, (score - score @ y_shares) ** 2
    if (variance := squares @ y_shares) < 1e-15:
        return 0.0
    is_seen = x_shares > 0
    fits = [(np.square(basis.values @ covariances).sum(), len(basis.values)) for basis in bases]
    # By chance a label fits its rows' own variance, which in a tail's narrow bins may be large.
    n_labels = max((shares[is_seen] @ squares / x_shares[is_seen]).sum() / variance, is_seen.sum())
    fits.append(((covariances[is_seen].T ** 2 / x_shares[is_seen]).sum(), n_labels - 1))
    if not is_x_label:  # The bins of a short column hold one row each, and so fit anything.
        fits = [own for own in fits if own[1] <= n / MIN_ROWS_PER_FUNCTION] or fits[:1]
    return best_ratio(((float(square / variance), float(k)) for square, k in fits), n)


def ratios_in_histogram(histogram: Histogram, bases: Sequence[Basis], n: float) -> Floats:
    """Return one for each of y's columns. The `bases` are those of x's."""
    counts = histogram.counts.reshape(-1, *histogram.counts.shape[histogram.n_x :])
    tables = (
        np.moveaxis(counts, axis, 1).reshape(len(counts), counts.shape[axis], -1).sum(axis=2)
        for axis in range(1, counts.ndim)
    )
    columns = zip(tables, histogram.columns[histogram.n_x :], strict=True)
    is_x_label = histogram.n_x == 1 and not histogram.columns[0].is_ordered
    return np.array(
        [
            ratio_in_table(table, y.is_ordered, bases, n, is_x_label=is_x_label)
            for table, y in columns
        ]
    )


def ratio_of_scores(scores: ScoreSums, n: float) -> float:
    """Fit y by a line in x's leading principal components, while the rows allow."""
    loadings = whitening(scores.x, 0).T @ scores.cross
    squares = np.square(loadings).sum(axis=1).cumsum() / max(np.trace(scores.y), 1e-30)
    sizes = {min(k, len(squares)) for k in (*N_COMPONENTS, len(squares))}
    return best_ratio([(0, 0), *((squares[k - 1], k) for k in sizes if 0 < k <= n / 2)], n)


def ratios_of_sides(
    x: SideFeatures,
    y: SideFeatures,
    pairs: tuple[Indices, Indices],
    rows: tuple[Floats, Floats],
    *,
    of_innovations: bool,
    lag: int,
) -> tuple[Floats, Floats]:
    """Return one for each of the `pairs` of columns, after what is given was taken out.

    Return them again where they took x's waves, and else 0. The effect size is at least that: a few
    smooth functions cannot follow such a pattern, and no coincidence of rare values gives it.
    `rows` has the weight of each pair's shared rows, and its effective rows.
    """
    left, right = (side.innovations if of_innovations else side.levels for side in (x, y))
    # As in the test, the waves get no lag.
    waves = None if of_innovations or lag else x.waves()
    left, right = lagged(left, x.design, lag, is_y=False), lagged(right, y.design, lag, is_y=True)
    (x_columns, x_places), (y_columns, y_places) = (
        np.unique(own, return_inverse=True) for own in pairs
    )
    sets = [left, waves] if waves else [left]
    groups = np.concatenate([own.groups for own in sets])
    predictors = [_features_of(groups, column) for column in x_columns]
    # A label's indicators count as they are, and not on the test's scale.
    units = [y.units(column) for column in y_columns]
    targets = [
        _features_of(right.groups, c)[: len(own)] for c, own in zip(y_columns, units, strict=True)
    ]
    chosen, scales = np.concatenate(targets), np.concatenate(units)[:, None].astype(np.float32)
    starts = np.cumsum([0, *map(len, targets[:-1])])

    def products(block: Block) -> list[Floats]:
        of_x, of_y, found = [own.values(block) for own in sets], right.values(block), list[Floats]()
        for piece in block.pieces():
            a, b = np.vstack([own[:, piece] for own in of_x]), of_y[chosen, piece] * scales
            a[np.isnan(a)] = 0
            grams = (a[own] @ a[own].T for own in predictors)
            sums = [np.einsum("ij,ij->i", b, b), a @ b.T, *grams]
            found = list(map(partial(np.add, dtype=float), found, sums)) if found else sums
        return found

    energies, cross, *grams = (own.astype(float) for own in left.blocks.sum(products))
    # Each variance is that on the column's own rows, and each covariance that on the shared ones.
    variances = np.add.reduceat(energies, starts) / _rows_of(right, y_columns) + 1e-30
    ratios, detailed = np.zeros((2, len(x_places)))
    for place, n_present in enumerate(_rows_of(left, x_columns)):
        is_label = x.columns.is_label[x_columns[place]]
        maps = whitening(grams[place], 0).T if is_label else gram_schmidt(grams[place][None])[0]
        squares = np.add.reduceat(np.square(maps @ cross[predictors[place]]), starts, axis=1)
        squares, ranks = squares.cumsum(axis=0) * n_present / variances, maps.any(axis=1).cumsum()
        depths = (len(maps),) if is_label else (1, N_SMOOTH, len(maps))
        for pair in np.flatnonzero(x_places == place) if len(maps) else ():
            own = squares[:, y_places[pair]] / rows[0][pair] ** 2
            fits = [(own[depth - 1], ranks[depth - 1]) for depth in depths]
            ratios[pair] = best_ratio(fits, rows[1][pair])
            if not is_label and ratios[pair] > best_ratio(fits[:2], rows[1][pair]):
                detailed[pair] = ratios[pair]
    return ratios, detailed


def _features_of(groups: Any, column: int) -> Indices:
    """The score or the labels come first."""
    is_own = (groups["columns"][:, 0] == column) & (groups["kind"] != Kind.SCORES)
    return np.flatnonzero(is_own.repeat(groups["size"]))


def _rows_of(features: FeatureSet, columns: Indices) -> Floats:
    if not (present := features.present):
        return np.full(len(columns), float(features.blocks.n_rows))
    counts = features.blocks.sum(lambda block: np.square(present(block)).sum(axis=1, dtype=float))
    return np.asarray(counts[columns * (features.n_variables > 1)] + 1e-30)
