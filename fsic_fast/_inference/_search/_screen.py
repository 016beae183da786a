"""Starting locations: the best of many pairings of training rows, at several widths."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fsic_fast._core._features import evaluate
from fsic_fast._inference._search._objective import penalty
from fsic_fast._inference._search._space import Placement, Space
from fsic_fast._typing import Floats, Indices

CANDIDATES_PER_WIDTH = 160
SHORTLIST = 500
# Halvings of the typical width. In many columns, narrow kernels see single rows.
HALVINGS_IN_FEW_COLUMNS, HALVINGS_IN_MANY_COLUMNS = 4, 2
FEW_COLUMNS = 3
BATCH = 64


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
    ridges = penalty(np.outer(left.kurtosis, right.kurtosis), len(x.rows)).ravel()
    scores = correlations**2 / (1 + ridges)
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
        values -= values.mean(axis=1, keepdims=True)
        length = np.sqrt(np.einsum("ij,ij->i", values, values))
        values /= np.where(length > 1e-9, length, np.inf)[:, None]
        features[part] = values
        np.square(values, out=values)
        kurtosis[part] = n * np.einsum("ij,ij->i", values, values)
    return Candidates(placement, features, kurtosis)


def _draw_placements(space: Space, rng: np.random.Generator) -> Placement:
    """Take rows as points: at each width, about as many as it takes to cover the data."""
    d, n = space.n_columns, len(space.rows)
    if not space.tunes_widths:
        counts = [2 * CANDIDATES_PER_WIDTH]
    else:
        halvings = HALVINGS_IN_FEW_COLUMNS if d <= FEW_COLUMNS else HALVINGS_IN_MANY_COLUMNS
        cover = (
            4 * 2 ** (level * min(d, 8) + d.bit_length() * 2 - 2) for level in range(halvings + 1)
        )
        counts = [min(CANDIDATES_PER_WIDTH, count) for count in cover]
    points = [space.rows[_spread_rows(space, min(count, n), rng)] for count in counts]
    levels = np.repeat(np.arange(len(points)), [len(level) for level in points])
    inside = np.clip(np.vstack(points), space.ends[0], space.ends[1])
    return Placement(inside, np.log(space.typical_width * 0.5**levels), np.zeros(d))


def _spread_rows(space: Space, count: int, rng: np.random.Generator) -> Indices:
    n = len(space.rows)
    if space.n_columns > 1:
        return rng.choice(n, count, replace=False)
    # On a line, quantiles cover evenly; the ends keep rare values among the candidates.
    order = np.argsort(space.rows[:, 0])[np.linspace(0, n - 1, count).astype(int)]
    return order[np.unique(space.rows[order, 0], return_index=True)[1]]
