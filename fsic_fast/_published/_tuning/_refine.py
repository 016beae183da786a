"""Moves locations, widths and scales uphill with L-BFGS-B."""

import contextlib
from typing import Any

import numpy as np

from fsic_fast._published._tuning._objective import objective
from fsic_fast._published._tuning._space import Placement, Space
from fsic_fast._typing import Floats

# How far the search may go from its start: in widths, and in natural logarithms.
POINT_REACH, WIDTH_REACH, SCALE_REACH = 3.0, 1.5, 2.0


class Steps:
    """One side's part of the optimiser's vector: steps from the start, in natural units."""

    def __init__(self, space: Space, start: Placement) -> None:
        self._start, self._groups = start, space.groups
        widths, n_groups = np.exp(start.log_widths), int(space.groups.max()) + 1
        self._units = Placement(
            widths[:, None] * (space.tunes_points & ~space.is_label),
            np.full(len(widths), 1.0 * space.tunes_widths),
            # With one column, its scale would only repeat the widths.
            np.full(n_groups, 1.0 * (space.tunes_widths and n_groups > 1)),
        )
        low, high = (space.bounds(widths) - start.points) / widths[:, None]
        others = np.repeat([WIDTH_REACH, SCALE_REACH], [len(widths), n_groups])
        self.lower = np.concatenate([np.clip(low, -POINT_REACH, 0).ravel(), -others])
        self.upper = np.concatenate([np.clip(high, 0, POINT_REACH).ravel(), others])

    def placement(self, steps: Floats) -> Placement:
        start, units = self._start, self._units
        cut, n_groups = start.points.size, len(units.log_scales)
        return Placement(
            start.points + units.points * steps[:cut].reshape(start.points.shape),
            start.log_widths + units.log_widths * steps[cut:-n_groups],
            start.log_scales + (units.log_scales * steps[-n_groups:])[self._groups],
        )

    def slopes(self, gradient: Placement) -> Floats:
        units = self._units
        by_scale = units.log_scales * np.bincount(self._groups, gradient.log_scales)
        by_point, by_width = units.points * gradient.points, units.log_widths * gradient.log_widths
        return np.concatenate([by_point.ravel(), by_width, by_scale])


def refine(
    x: Space, y: Space, start: tuple[Placement, Placement], maxiter: int, n_threads: int
) -> tuple[Placement, Placement]:
    """Return the best placements seen, however the optimiser ends."""
    from scipy import optimize  # slow to import, and only needed here

    left, right = Steps(x, start[0]), Steps(y, start[1])
    cut = len(left.lower)
    best_value, best = 0.0, start

    def loss(steps: Floats) -> tuple[float, Floats]:
        nonlocal best_value, best
        trial = left.placement(steps[:cut]), right.placement(steps[cut:])
        value, *gradients = objective(x, y, *trial, n_threads)
        gradient = np.concatenate([left.slopes(gradients[0]), right.slopes(gradients[1])])
        if not (value > 0 and np.isfinite(value + gradient.sum())):
            raise FloatingPointError
        if value > best_value:
            best_value, best = value, trial
        # The logarithm gives weak and strong signals steps of the same size.
        return -np.log(value), gradient / -value

    bounds = optimize.Bounds(
        np.concatenate([left.lower, right.lower]), np.concatenate([left.upper, right.upper])
    )
    options: Any = {"maxiter": maxiter, "maxfun": 2 * maxiter, "ftol": 1e-5}
    with contextlib.suppress(FloatingPointError, np.linalg.LinAlgError), np.errstate(all="ignore"):
        optimize.minimize(
            loss,
            np.zeros(len(bounds.lb)),
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            options=options,
        )
    return best
