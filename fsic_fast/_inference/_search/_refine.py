"""Moves locations, widths and scales uphill with L-BFGS-B."""

import contextlib

import numpy as np

from fsic_fast._inference._search._objective import objective
from fsic_fast._inference._search._space import Placement, Space
from fsic_fast._typing import Floats

# How far the search may go from its start: in widths, and in natural logarithms.
POINT_REACH, WIDTH_REACH, SCALE_REACH = 3.0, 1.5, 2.0


class Steps:
    """One side's part of the optimiser's vector: steps from the start, in natural units."""

    def __init__(self, space: Space, start: Placement) -> None:
        self._start, self._shape = _flatten(start), start.points.shape
        widths = np.exp(start.log_widths)
        # With one column, its scale would only repeat the widths.
        tunes_scales = space.tunes_widths and space.n_columns > 1
        self.units = _flatten(
            Placement(
                np.broadcast_to(widths[:, None] * space.tunes_points, self._shape),
                np.full(len(widths), 1.0 * space.tunes_widths),
                np.full(space.n_columns, 1.0 * tunes_scales),
            )
        )
        room = [(end - start.points) / widths[:, None] for end in space.ends]
        others = np.repeat([WIDTH_REACH, SCALE_REACH], [len(widths), space.n_columns])
        self.lower = np.concatenate([np.clip(room[0], -POINT_REACH, 0).ravel(), -others])
        self.upper = np.concatenate([np.clip(room[1], 0, POINT_REACH).ravel(), others])

    def placement(self, steps: Floats) -> Placement:
        flat, (count, d) = self._start + self.units * steps, self._shape
        return Placement(flat[: count * d].reshape(count, d), flat[count * d : -d], flat[-d:])


def _flatten(placement: Placement) -> Floats:
    return np.concatenate([placement.points.ravel(), placement.log_widths, placement.log_scales])


def refine(
    x: Space, y: Space, start: tuple[Placement, Placement], maxiter: int, n_threads: int
) -> tuple[Placement, Placement]:
    """Return the best placements seen, however the optimiser ends."""
    from scipy import optimize  # slow to import, and only needed here

    left, right = Steps(x, start[0]), Steps(y, start[1])
    units, cut = np.concatenate([left.units, right.units]), len(left.units)
    best_value, best = 0.0, start

    def loss(steps: Floats) -> tuple[float, Floats]:
        nonlocal best_value, best
        trial = left.placement(steps[:cut]), right.placement(steps[cut:])
        value, *gradients = objective(x, y, *trial, n_threads)
        gradient = np.concatenate([_flatten(side) for side in gradients]) * units
        if not (value > 0 and np.isfinite(value + gradient.sum())):
            raise FloatingPointError
        if value > best_value:
            best_value, best = value, trial
        # The logarithm gives weak and strong signals steps of the same size.
        return -np.log(value), gradient / -value

    bounds = optimize.Bounds(
        np.concatenate([left.lower, right.lower]), np.concatenate([left.upper, right.upper])
    )
    options = {"maxiter": maxiter, "maxfun": 2 * maxiter, "ftol": 1e-5}
    with contextlib.suppress(FloatingPointError, np.linalg.LinAlgError), np.errstate(all="ignore"):
        optimize.minimize(
            loss, np.zeros(len(units)), jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
    return best
