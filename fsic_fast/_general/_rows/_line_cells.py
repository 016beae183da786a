"""The null that a model of the rows gives to a grid of cells.

A cell's statistic is T = ‖AᵀB‖², for a group A of x's lines and a group B of y's. If the two sides
are independent, AᵀB is a sum of terms that are nearly independent and symmetric about 0, once the
rows are taken in the model's own units: frequencies, or groups. So T's mean is the sum of those
terms' squares, whatever else holds, and no block length or bandwidth is needed.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from fsic_fast._general._adjustment._strata import Strata
from fsic_fast._general._features._lines import LineGroups
from fsic_fast._general._rows._concentration import SecondMoments, concentration
from fsic_fast._general._rows._model import RowModel
from fsic_fast._inference._tails import log_chi2_tails, log_normal_tails
from fsic_fast._typing import Flags, Floats, Floats32

# A mean from few terms may be far too small, so it is at least this share of a second estimate.
SECOND_ESTIMATE_SHARE = 0.75
# That of a flag in a tenth of the rows, and more than any feature of a continuous column has.
RARE_KURTOSIS = 8
# Two good fits pass these z-scores, each and in their sum, in one test of thirty.
EACH_MISFIT, BOTH_MISFITS = 0.3, 2.5
# Independent rows fail the check of their bands' variances this often.
BAND_CHECK_LEVEL = 0.02
# Two sides that pass it count as independent rows if T's mean is within these many of its
# standard deviations of theirs: on average over the cells, and in each.
USUAL_EXCESS, MAX_EXCESS = 0.04, 0.25


class Profile:
    """One side's lines on the rows that are paired at some lag, and their second moments."""

    def __init__(self, groups: LineGroups, rows: slice, model: RowModel, strata: Strata | None):
        self.groups, self.rows, self.model, self.strata = groups, rows, model, strata
        self.lines = groups.lines[:, rows]
        self.n_rows = self.lines.shape[1]
        self.present = (
            None if groups.present is None else groups.present[:, rows].astype(np.float32)
        )
        if self.n_rows < groups.lines.shape[1] and self.present is None:
            self.lines = self.lines - self.lines.mean(axis=1, keepdims=True)
        # The squared norm of each group, in each row and in all.
        self.squares = groups.by_group(np.square(self.lines))
        self.energy = self.squares.sum(axis=1).astype(float) + 1e-30
        self.bands = model.bands(self.lines)
        self.coefficient_squares = groups.by_group(np.square(self.bands.coefficients))
        energies = np.add.reduceat(self.coefficient_squares, self.bands.starts, axis=1)
        self.band_traces = energies / np.sqrt(self.bands.sizes)

    def lines_of(self, group: int) -> slice:
        start = self.groups.starts[group]
        return slice(start, start + self.groups.sizes[group])

    @cached_property
    def summary(self) -> Any:
        return self.model.summary(self)

    @cached_property
    def stratum_traces(self) -> Floats:
        """Centring in a stratum of m rows leaves m − 1 degrees of freedom."""
        assert self.strata
        sizes = (
            self.strata.sizes
            if self.present is None
            else self.strata.sums(self.present)[self.groups.owners]
        )
        return np.asarray(self.strata.sums(self.squares) / np.sqrt(np.maximum(sizes - 1, 1)))

    @cached_property
    def products(self) -> tuple[Floats, Floats]:
        """Return tr(GₐGᵦ) and tr(GₐGᵦG꜀) for each group, with G its covariance in each band."""
        traces, (coefficients, starts, sizes) = self.band_traces, self.bands
        pairs = traces[:, :, None] * traces[:, None]
        triples = (pairs[..., None] * traces[:, None, None]).reshape(len(traces), -1)
        for group in np.flatnonzero(self.groups.sizes > 1):
            own = coefficients[self.groups.starts[group] :][: self.groups.sizes[group]]
            ends = zip(starts.tolist(), [*starts[1:].tolist(), None], strict=True)
            grams = np.array([part @ part.T for a, b in ends for part in [own[:, a:b]]], float)
            grams /= np.sqrt(sizes)[:, None, None]
            flat = grams.reshape(len(grams), -1)
            pairs[group] = flat @ flat.T
            triples[group] = ((grams[:, None] @ grams).reshape(-1, flat.shape[1]) @ flat.T).ravel()
        return pairs.reshape(len(traces), -1), triples

    @cached_property
    def second_moments(self) -> SecondMoments:
        return SecondMoments(self.groups, self.lines, self.squares)

    @cached_property
    def ranks(self) -> Floats:
        """About how many lines of a group vary."""
        return np.where(self.groups.sizes > 1, np.maximum(self.energy / self.n_rows, 1), 1)

    @cached_property
    def kurtosis(self) -> Floats:
        """A group rests on about n/kurtosis rows."""
        fourths = np.einsum("ij,ij->i", self.squares, self.squares)
        return np.asarray(self.n_rows * fourths / self.energy**2)

    def looks_independent(self, n_owners: int) -> Flags:
        """Tell for each owner whether all bands have one variance, by the likelihood ratio."""
        sizes, groups = self.bands.sizes, self.groups
        ratios = self.band_traces * (sizes.sum() / np.sqrt(sizes)) / self.energy[:, None] + 1e-9
        log_inverse_p = self.ranks * ((ratios - 1 - np.log(ratios)) @ sizes)
        # Rare values make the bands' variances scatter more.
        log_inverse_p /= 1 + self.kurtosis**2 / self.n_rows
        is_odd = (
            special.chdtrc(max(len(sizes) - 1, 1), log_inverse_p)
            < BAND_CHECK_LEVEL / n_owners * groups.weights
        )
        return np.asarray(groups.by_owner(is_odd.astype(float)) == 0)


@dataclass
class Cells:
    """Every group of one side against every group of the other."""

    x: Profile
    y: Profile

    def by_cell(self, values: Floats) -> Floats:
        return self.y.groups.by_group(self.x.groups.by_group(values), axis=1)

    def of_owners(self, values: Floats) -> Floats:
        """Spread something of each pair of owners over their cells."""
        return values[np.ix_(self.x.groups.owners, self.y.groups.owners)]

    @cached_property
    def _masks(self) -> tuple[Floats32, Floats32] | None:
        if self.x.present is None and self.y.present is None:
            return None
        left, right = (
            np.ones((len(side.groups.owner_starts), side.n_rows), np.float32)
            if side.present is None
            else side.present
            for side in (self.x, self.y)
        )
        return left, right

    @cached_property
    def n_shared(self) -> Floats:
        """The rows that each pair of owners has in common."""
        if self._masks is None:
            shape = len(self.x.groups.owner_starts), len(self.y.groups.owner_starts)
            return np.full(shape, float(self.x.n_rows))
        return np.asarray(self._masks[0].astype(float) @ self._masks[1].T)

    @cached_property
    def overlap(self) -> Floats | float:
        """The shared rows of each cell, over what unrelated gaps would leave."""
        if self._masks is None:
            return 1.0
        left, right = (np.maximum(mask.sum(axis=1, dtype=float), 1) for mask in self._masks)
        return self.of_owners(self.n_shared * self.x.n_rows / np.outer(left, right))

    @cached_property
    def cross(self) -> Floats:
        """AᵀB for all lines, centred on the shared rows."""
        x, y = self.x, self.y
        cross = (x.lines @ y.lines.T).astype(float)
        if self._masks is not None:
            left, right = (np.repeat(side.groups.owners, side.groups.sizes) for side in (x, y))
            x_means = x.lines @ self._masks[1].T / np.maximum(self.n_shared, 1)[left]
            cross -= x_means[:, right] * (self._masks[0] @ y.lines.T)[left]
        return cross

    @cached_property
    def values(self) -> Floats:
        """T."""
        return self.by_cell(self.cross**2)

    @cached_property
    def if_independent(self) -> Floats:
        """T's mean if the rows are independent, and alike."""
        return np.outer(self.x.energy, self.y.energy / (self.x.n_rows - 1))

    @cached_property
    def by_bands(self) -> Floats:
        """T's mean if each band has one variance: Bartlett's formula, or Moulton's."""
        return np.asarray(self.x.band_traces @ self.y.band_traces.T + 1e-70)

    def allowing_for_coincidences(self, means: Floats) -> Floats:
        """Raise T's means to the sum of the rows' squared terms, where a few rows could carry T."""
        rows, columns = (np.flatnonzero(side.kurtosis > RARE_KURTOSIS) for side in (self.x, self.y))
        if len(rows) and len(columns):
            cells, by_rows = np.ix_(rows, columns), self.x.squares[rows] @ self.y.squares[columns].T
            means[cells] = np.maximum(means[cells], SECOND_ESTIMATE_SHARE * by_rows)
        return means

    @cached_property
    def leverage_factor(self) -> Floats | float:
        """How far the squares of residuals understate T's mean, at most, by Cauchy and Schwarz."""
        x, y = self.x.groups.leverage_factors, self.y.groups.leverage_factors
        if x is None or y is None:
            return 1.0
        return np.asarray(1 + np.sqrt(np.outer(np.maximum(x - 1, 0), np.maximum(y - 1, 0))))

    @cached_property
    def control_factor(self) -> Floats | float:
        """The same, but for exact strata the exact factor, which allows for their spreads too."""
        if self.x.strata is None:
            return self.leverage_factor
        return np.asarray(self.x.stratum_traces @ self.y.stratum_traces.T / self.if_independent)

    @cached_property
    def concentration(self) -> Floats:
        """How many times fewer directions carry T than the bands would have it."""
        if self.x.groups.leverage_factors is None:  # nothing is given
            return np.ones(self.values.shape)
        return concentration(self.x.second_moments, self.y.second_moments)

    @cached_property
    def inflation(self) -> Floats:
        """Rows over effective rows. Unlike the null's mean, it does not grow with the signal."""
        return np.maximum(self.by_bands / self.if_independent, 1)

    def look_independent(self, n_owners: int = 2) -> Flags:
        """Tell for each pair of owners whether the plain test would do, among `n_owners` in all."""
        x, y = self.x, self.y
        excess = (self.by_bands / self.if_independent - 1) * np.sqrt(np.outer(x.ranks, y.ranks) / 2)
        excess = np.where(excess < MAX_EXCESS, excess, 1e6) * np.outer(
            x.groups.weights, y.groups.weights
        )
        is_small = y.groups.by_owner(x.groups.by_owner(excess), axis=1) < USUAL_EXCESS
        if is_small.any():
            is_small &= np.outer(x.looks_independent(n_owners), y.looks_independent(n_owners))
        if is_small.any():
            is_small &= x.model.confirms_independence(self, BAND_CHECK_LEVEL / (n_owners / 2) ** 2)
        return is_small

    @cached_property
    def null_means(self) -> Floats:
        return self.x.model.null_means(self) + 1e-30

    @cached_property
    def log_pvalues(self) -> Floats:
        x, y = self.x, self.y
        values, means = self.values, self.null_means
        # One line a side gives χ² with one degree of freedom.
        log_pvalues = log_normal_tails(values / means)
        is_group = x.groups.sizes > 1, y.groups.sizes > 1
        for rows, columns in ((is_group[0], y.groups.sizes > 0), (~is_group[0], is_group[1])):
            if rows.any() and columns.any():
                cells = np.ix_(rows, columns)
                # Leverage and shared gaps scale all directions alike.
                scales = np.broadcast_to(
                    self.leverage_factor * np.maximum(self.overlap, 1), means.shape
                )[cells]
                cumulants = (
                    a[rows] @ b[columns].T for a, b in zip(x.products, y.products, strict=True)
                )
                log_pvalues[cells] = _group_tails(
                    values[cells] / scales,
                    means[cells] / scales,
                    self.by_bands[cells],
                    self.concentration[cells],
                    *cumulants,
                )
        return log_pvalues

    @cached_property
    def log_inverse_p(self) -> Floats:
        """ln Σ weight/p for each pair of owners."""
        return self._evidence_of(self.log_pvalues)

    def trusted_evidence(self) -> Floats:
        """The same without the cells in which both groups still follow what is given."""
        x, y = self.x.groups.lack_of_fit, self.y.groups.lack_of_fit
        if x is None or y is None or min(x.max(), y.max()) <= EACH_MISFIT:
            return self.log_inverse_p
        is_doubtful = (np.minimum.outer(x, y) > EACH_MISFIT) & (np.add.outer(x, y) > BOTH_MISFITS)
        return self._evidence_of(self.log_pvalues * ~is_doubtful)

    def _evidence_of(self, log_pvalues: Floats) -> Floats:
        x, y = self.x.groups, self.y.groups
        terms, largest = -log_pvalues, np.zeros(1)
        if terms.max() > 600:  # would overflow
            largest = np.maximum.reduceat(terms, x.owner_starts, axis=0)
            largest = np.maximum.reduceat(largest, y.owner_starts, axis=1)
            terms = terms - self.of_owners(largest)
        sums = y.by_owner(x.by_owner(np.exp(terms) * x.weights[:, None]) * y.weights, axis=1)
        return np.asarray(np.log(sums + 1e-300) + largest)


def _group_tails(
    values: Floats,
    means: Floats,
    band_means: Floats,
    concentrations: Floats,
    second: Floats,
    third: Floats,
) -> Floats:
    """Match a shifted χ² to T's first three cumulants (Pearson, 1959).

    With Σ the covariance of AᵀB that the bands give, `second` and `third` are tr Σ² and tr Σ³.
    Whatever the mean has beyond the bands' may lie in one direction, which has the heaviest tail.
    Or the whole mean lies in fewer directions, by `concentrations`, if that tail is heavier.
    """
    second, third = second + 1e-140, third + 1e-210
    n_directions = np.maximum(band_means**2 / second, 1)
    ratio, excess = means / band_means, np.maximum(means - band_means, 0)
    second, third = second * ratio**2, third * ratio**3
    fewer = np.minimum(concentrations, n_directions)
    second = np.maximum(second + excess**2 * (1 - 1 / n_directions), second * fewer)
    third = np.maximum(third + excess**3 * (1 - 1 / n_directions**2), third * fewer**2)
    df = np.maximum(second * (second / third) ** 2, 1)
    return log_chi2_tails(df, df + (values - means) * np.sqrt(df / second))
