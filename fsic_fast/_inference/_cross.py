"""The cross-products of two sets of features."""

import operator
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from fsic_fast._typing import Floats

# A feature whose spread is under this share of its mean is rounding error.
CONSTANT_SPREAD = 1e-12


@dataclass(frozen=True)
class Scatter:
    """One side's sums over rows of a, its features less `centre`."""

    centre: Floats
    squares: Floats  # Σ aaᵀ
    cubes: Floats  # Σ ‖a‖²a, which only serves to move the centre
    fourths: float  # Σ ‖a‖⁴

    @classmethod
    def of(cls, centre: Floats, centred: Floats) -> "Scatter":
        norms = np.einsum("ij,ij->j", centred, centred)
        squares, cubes = centred @ centred.T, centred @ norms
        return cls(centre, squares.astype(float), cubes.astype(float), float(norms @ norms))

    def moved(self, step: Floats, n: int) -> "Scatter":
        """Return the sums of a − step, by expanding the powers. The centre must be the mean."""
        pull, length, trace = self.squares @ step, float(step @ step), float(self.squares.trace())
        spread = 4 * float(step @ (pull - self.cubes)) + length * (2 * trace + n * length)
        return Scatter(
            self.centre + step,
            self.squares + n * np.outer(step, step),
            self.cubes - 2 * pull - (trace + n * length) * step,
            self.fourths + spread,
        )

    def __add__(self, other: "Scatter") -> "Scatter":
        """Add sums that have the same centre."""
        return Scatter(
            self.centre,
            self.squares + other.squares,
            self.cubes + other.cubes,
            self.fourths + other.fourths,
        )


@dataclass(frozen=True)
class GroupScatters:
    """A `Scatter` for each of a few groups of features, and the powers of every feature."""

    centre: Floats
    powers: Floats  # Σ a², Σ a³ and Σ a⁴
    scatters: tuple[Scatter, ...]
    ranges: tuple[slice, ...]

    def moved(self, step: Floats, n: int) -> "GroupScatters":
        squares, cubes, fourths = self.powers
        moved_squares = squares + n * step * step
        powers = [
            moved_squares,
            cubes - step * (2 * squares + moved_squares),
            fourths + step * (step * (5 * squares + moved_squares) - 4 * cubes),
        ]
        parts = zip(self.scatters, self.ranges, strict=True)
        scatters = tuple(scatter.moved(step[part], n) for scatter, part in parts)
        return GroupScatters(self.centre + step, np.array(powers), scatters, self.ranges)

    def __add__(self, other: "GroupScatters") -> "GroupScatters":
        scatters = tuple(map(operator.add, self.scatters, other.scatters))
        return GroupScatters(self.centre, self.powers + other.powers, scatters, self.ranges)


OneSide = TypeVar("OneSide", Scatter, GroupScatters)


@dataclass(frozen=True)
class CrossMoments(Generic[OneSide]):
    """Sums of the centred features a of x and b of y. They merge as in Chan, Golub and LeVeque."""

    n_samples: int
    x: OneSide
    y: OneSide
    cross: Floats  # Σ abᵀ

    @staticmethod
    def of(a: Floats, b: Floats) -> "CrossMoments[Scatter]":
        """Sum one block of features, of shape (features, rows). It is centred in place."""
        means = a.mean(axis=1), b.mean(axis=1)
        a -= means[0][:, None]
        b -= means[1][:, None]
        return CrossMoments(a.shape[1], Scatter.of(means[0], a), Scatter.of(means[1], b), a @ b.T)

    def __add__(self, other: "CrossMoments[OneSide]") -> "CrossMoments[OneSide]":
        m, n = self.n_samples, other.n_samples
        if not (m and n):
            return self if m else other
        gaps = other.x.centre - self.x.centre, other.y.centre - self.y.centre
        x, y = (
            own.moved(gap * (n / (m + n)), m) + theirs.moved(gap * (-m / (m + n)), n)
            for own, theirs, gap in zip((self.x, self.y), (other.x, other.y), gaps, strict=True)
        )
        cross = self.cross + other.cross + np.outer(gaps[0] * (m * n / (m + n)), gaps[1])
        return CrossMoments(m + n, x, y, cross)

    def constant_sides(self: "CrossMoments[Scatter]") -> list[str]:
        """Name the sides whose features vary by no more than rounding error."""
        return [
            name
            for name, side in (("x", self.x), ("y", self.y))
            if side.squares.trace()
            <= self.n_samples * CONSTANT_SPREAD**2 * side.centre @ side.centre
        ]
