"""One test of two sides under a design: every version and lag, combined by the harmonic mean."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fsic_fast._core._cells import harmonic_tail
from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._general._features._lines import (
    Columns,
    LineGroups,
    as_one_side,
    modified_scores,
    scores_alone,
)
from fsic_fast._general._rows._design import Design, Versions
from fsic_fast._general._rows._line_cells import Cells, Profile

# The lines of a side's only column, and of each among several.
DEPTH_ALONE, DEPTH_AMONG_OTHERS = 8, 3
# The weight of a correlation that varies with what is given, beside 1 for all else.
MODIFIED_WEIGHT = 0.08


class Side:
    """A side's columns under a design. It serves any number of tests."""

    def __init__(self, columns: Columns, design: Design) -> None:
        depth = DEPTH_ALONE if len(columns.values) == 1 else DEPTH_AMONG_OTHERS
        self.versions, self._design = Versions(columns, design, depth), design
        self._lines: dict[int, LineGroups] = {}
        self._unlagged: dict[int, Profile] = {}

    def lines(self, version: int) -> LineGroups:
        if version not in self._lines:
            # A product of two residuals may follow what is given, though neither does.
            own = self.versions.lines(version)
            self._lines[version] = as_one_side(own, with_products=not self._design.control)
        return self._lines[version]

    @property
    def varies(self) -> bool:
        return bool(self.lines(0).weights.any())

    def profile(self, version: int, side: int, lag: int) -> Profile:
        if lag:
            return self._design.profile(self.lines(version), side, lag)
        if version not in self._unlagged:
            self._unlagged[version] = self._design.profile(self.lines(version), side, 0)
        return self._unlagged[version]


class Look(NamedTuple):
    """The test of one version, levels or innovations, at one lag."""

    log_inverse_p: float
    version: int
    lag: int
    cells: Cells
    # Whether its x is the scores times functions of what is given.
    is_modified: bool = False


class Comparison:
    def __init__(self, x: Side, y: Side, design: Design, unlagged: Cells | None = None) -> None:
        self._design = design
        self.unlagged = unlagged or Cells(x.profile(0, 0, 0), y.profile(0, 1, 0))
        self.n_samples = int(self.unlagged.n_shared[0, 0])
        self.n_omitted = self.unlagged.x.n_rows - self.n_samples
        self._entropy = design.entropy + float(x.lines(0).entropies[0] + y.lines(0).entropies[0])
        # The strongest look at the levels, and of all.
        self._levels = self._strongest = Look(-math.inf, 0, 0, self.unlagged)
        total, trusted, all_weights = -math.inf, -math.inf, 0.0
        for weight, look in self._looks(x, y):
            all_weights += weight
            total = np.logaddexp(total, look.log_inverse_p + math.log(weight))
            trusted = np.logaddexp(trusted, look.cells.trusted_evidence()[0, 0] + math.log(weight))
            if look.is_modified:
                look = look._replace(log_inverse_p=look.log_inverse_p + math.log(weight))
            elif not look.version and look.log_inverse_p > self._levels.log_inverse_p:
                self._levels = look
            if look.log_inverse_p > self._strongest.log_inverse_p:
                self._strongest = look
        self.statistic = max(float(total) - math.log(all_weights), 0)
        self.log_pvalue = harmonic_tail(self.statistic, self._entropy)
        self.is_found = self.log_pvalue <= math.log(SIGNIFICANCE)
        # Whether the finding needs cells in which both sides still follow what is given.
        self.rests_on_misfit = self.is_found and not self._is_clear(trusted - math.log(all_weights))

    def _looks(self, x: Side, y: Side) -> Iterator[tuple[float, Look]]:
        design, lags = self._design, self._design.model.lags
        for version, share in enumerate(design.shares):
            for lag in lags:
                cells = self.unlagged
                if version or lag:
                    cells = Cells(x.profile(version, 0, lag), y.profile(version, 1, lag))
                yield share / len(lags), Look(float(cells.log_inverse_p[0, 0]), version, lag, cells)
        if design.control and len(design.control.modifiers):
            left, right = (
                modified_scores(x.lines(0), design.control.modifiers),
                scores_alone(y.lines(0)),
            )
            cells = Cells(design.profile(left, 0, 0), design.profile(right, 1, 0))
            yield (
                MODIFIED_WEIGHT,
                Look(float(cells.log_inverse_p[0, 0]), 0, 0, cells, is_modified=True),
            )

    def _is_clear(self, log_inverse_p: float) -> bool:
        return harmonic_tail(max(log_inverse_p, 0), self._entropy) <= math.log(SIGNIFICANCE)

    def look_to_describe(self) -> Look:
        """Prefer the levels, which users know, unless only another look shows the dependence."""
        if not self.is_found:
            return Look(0, 0, 0, self.unlagged)
        levels, strongest = self._levels, self._strongest
        is_clear = self._is_clear(levels.log_inverse_p - math.log(len(self._design.model.lags)))
        is_enough = is_clear and levels.lag == strongest.lag and not strongest.is_modified
        return levels if is_enough else strongest
