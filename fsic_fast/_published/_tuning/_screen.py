"""Starting locations: the best of many pairings of training rows, at several widths."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fsic_fast._core._features import evaluate
from fsic_fast._published._tuning._objective import penalty
from fsic_fast._published._tuning._space import Placement, Space
from fsic_fast._typing import Floats, Indices

# A side has COVER candidates at the widest width in one column. Each halving of the width
# doubles that for each column, up to a cap, as scoring takes the product of both sides' counts.
COVER, CANDIDATES_PER_WIDTH = 4, 160
# Forward selection looks only at this many pairings, the best taken alone.
SHORTLIST = 500
# Halvings of the typical width. In many columns, narrow kernels see single rows.
FEW_COLUMNS, HALVINGS_IN_FEW_COLUMNS, HALVINGS_IN_MANY_COLUMNS = 3, 4, 2
# The warp squeezes the tails of a single column, so its ends get narrower kernels too.
TAIL_HALVINGS = (5, 6, 7)
# Candidates are evaluated a few at a time, so that their float64 values stay in the cache.
BATCH = 20


@dataclass(frozen=True)
class Candidates:
    """Placements on one side, with their centred features scaled to unit length."""

    placement: Placement
    features: NDArray[np.float32]
    kurtosis: Floats

    def pick(self, chosen: Indices) -> Placement:
        points, log_widths, log_scales = self.placement
        return Placement(points[chosen], log_widths[chosen], log_scales)


def screen(
    x: Space, y: Space, n_locations: int, rng: np.random.Generator, n_threads: int
) -> tuple[Placement, Placement]:
    left, right = _candidates(x, rng, n_threads), _candidates(y, rng, n_threads)
    correlations = (left.features @ right.features.T).ravel()
    ridges = penalty(np.outer(left.kurtosis, right.kurtosis), x, y).ravel()
    scores = correlations**2 / (1 + ridges)
    if not scores.any():
        # A side is constant in the training rows. The first candidates are the widest.
        scores = -np.arange(len(scores), dtype=float)
    size = min(max(SHORTLIST, 4 * n_locations), len(scores))
    best = np.sort(np.argpartition(-scores, size - 1)[:size])
    i, j = np.divmod(best, len(right.features))

    # Forward selection: a pivoted Cholesky factorisation of R + D, by gain in the objective.
    residuals, variances = correlations[best].astype(float), 1 + ridges[best]
    factor, chosen = np.zeros((n_locations, size)), np.zeros(n_locations, dtype=np.int64)
    for step in range(min(n_locations, size)):
        gains = residuals**2 / variances
        gains[chosen[:step]] = -1
        chosen[step] = new = np.argmax(gains)
        overlap = (left.features @ left.features[i[new]])[i]
        overlap = overlap * (right.features @ right.features[j[new]])[j]
        root = np.sqrt(variances[new])
        factor[step] = (overlap - factor[:, new] @ factor) / root
        residuals -= factor[step] * (residuals[new] / root)
        variances = np.maximum(variances - factor[step] ** 2, ridges[best])
    return left.pick(i[chosen]), right.pick(j[chosen])


def _candidates(space: Space, rng: np.random.Generator, n_threads: int) -> Candidates:
    placement = _draw_placements(space, rng)
    points, log_widths, log_scales = placement
    n = len(space.rows)
    features, kurtosis = np.empty((len(points), n), dtype=np.float32), np.empty(len(points))
    for start in range(0, len(points), BATCH):
        part = slice(start, start + BATCH)
        values = evaluate(
            space.bind(Placement(points[part], log_widths[part], log_scales)), n_threads
        )
        # Screening only ranks, so single precision will do.
        values -= values.mean(axis=1, keepdims=True)
        lines = features[part]
        lines[:] = values if space.tunes_points else values / (np.abs(values).max() or 1)
        length = np.sqrt(np.einsum("ij,ij->i", lines, lines))
        lines /= np.where(length > 1e-9, length, np.float32(np.inf))[:, None]
        kurtosis[part] = n * np.einsum("ij,ij->i", *[np.square(lines)] * 2)
    return Candidates(placement, features, kurtosis)


def _draw_placements(space: Space, rng: np.random.Generator) -> Placement:
    """Take rows as points: at each width, about as many as it takes to cover the data."""
    d = space.n_columns
    if not space.tunes_widths:
        counts = {0: 2 * CANDIDATES_PER_WIDTH}
    else:
        is_few = space.groups.max() < FEW_COLUMNS
        halvings = range(1 + (HALVINGS_IN_FEW_COLUMNS if is_few else HALVINGS_IN_MANY_COLUMNS))
        counts = {
            k: min(CANDIDATES_PER_WIDTH, COVER * d * d * 2 ** (k * min(d, 8))) for k in halvings
        }
        if d == 1:
            counts |= dict.fromkeys(TAIL_HALVINGS, 2)
    points = [space.rows[rows] for rows in _spread_rows(space, list(counts.values()), rng)]
    widths = space.typical_width * 0.5 ** np.repeat(list(counts), [len(part) for part in points])
    return Placement(np.clip(np.vstack(points), *space.bounds(widths)), np.log(widths), np.zeros(d))


def _spread_rows(space: Space, counts: list[int], rng: np.random.Generator) -> Iterator[Indices]:
    """Yield up to each count of distinct rows; on a line, its quantiles and both ends."""
    n = len(space.rows)
    if space.n_columns > 1:
        # The rows come in random order, so the first few are a sample.
        first = {row.tobytes(): i for i, row in enumerate(space.rows[: 4 * max(counts)] + 0.0)}
        distinct = list(first.values())
        yield from (
            rng.choice(distinct, min(count, len(distinct)), replace=False) for count in counts
        )
        return
    order = np.argsort(space.rows[:, 0])
    for count in counts:
        rows = order[np.linspace(0, n - 1, min(count, n)).astype(int)]
        yield rows[np.unique(space.rows[rows, 0], return_index=True)[1]]
