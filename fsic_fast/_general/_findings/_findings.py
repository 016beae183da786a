"""The effect size, the pattern and the regions, each worked out when it is first asked for."""

import math
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._core._effects import shrunk_by_pvalue
from fsic_fast._data._outliers import LARGEST_FLOAT
from fsic_fast._general._findings._boxes import CHANCE_G2, Box, BoxSearch
from fsic_fast._general._findings._explained import ratio_of_scores, ratios_in_histogram
from fsic_fast._general._findings._gaps import Gaps
from fsic_fast._general._findings._histogram import Histogram
from fsic_fast._general._findings._lead import NEARLY_STRONGEST, Lead
from fsic_fast._general._findings._pattern import (
    Shape,
    faint_shape,
    is_interaction,
    local_shape,
    pair_shape,
)
from fsic_fast._general._findings._profile import Profile, ProfileSums
from fsic_fast._general._findings._strength import Correlation, ScoreSums, TableFit

# More rows would resolve a curved pattern further. So the interval's upper end is higher by this
# many standard errors, times the correlation.
UNRESOLVED_ERRORS = 1.2
# With more of the rows in pooled labels than this, the effect size is only a lower bound.
MAX_POOLED_SHARE = 0.1
MAX_REGIONS = 4
# A further region needs this share of the first one's score.
FURTHER_REGION_SHARE = 0.1


class Pattern(NamedTuple):
    shape: Shape
    # Whether the first column of each side explains most of the dependence.
    is_pair: bool

    @property
    def direction(self) -> int:
        return self.is_pair * {Shape.RISING: 1, Shape.FALLING: -1}.get(self.shape, 0)


class Setting(NamedTuple):
    """What was done to the columns before they were counted."""

    # What the innovations are, if those were counted, and what was taken out.
    innovations: str = ""
    controls: tuple[str, ...] = ()
    lag: int = 0
    is_weighted: bool = False

    @property
    def has_residuals(self) -> bool:
        """Then ordered columns are percentiles of residuals, which no user could filter by."""
        return bool(self.innovations or self.controls)


@dataclass(frozen=True, eq=False)
class Findings:
    """What a test keeps of the rows. Pickles name this class, and those of its fields."""

    kept: Histogram
    # None if the test found nothing.
    lead: Lead | None
    # None with one column a side.
    scores: ScoreSums | None
    # Of the closed form, which goes on below what permutations can show.
    log_pvalue: float
    # Effective rows over rows.
    row_worth: float = 1
    # Whether the bins came from rows that were not typical of the others.
    has_drifted: bool = False
    setting: Setting = field(default_factory=Setting)
    # Where something was taken out, the correlations of the adjusted features. The histogram is
    # then only for the picture: its residuals' spreads may still follow what was taken out.
    of_lines: tuple[Correlation, ...] | None = None
    # Rows over effective rows, by the lead's scatter between blocks of rows; see `_scatter.py`.
    block_inflation: float = 1
    # The pickles of release 230130c and before have none of the following.
    profile_sums: ProfileSums | None = None
    y_width: int | None = None
    # The correlation ratio of y's leading column, where the histogram cannot give it.
    ratio: float | None = None
    # With `Groups`, the signs of the leading pair's trend between them and within them.
    group_trends: tuple[int, int] = (0, 0)
    # Of a test that found something; see `_tail/_anytime.py`.
    log_evalue: float = math.nan

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def histogram(self) -> Histogram:
        return self.kept.without_empty_bins()

    def _fit(self, histogram: Histogram) -> TableFit:
        with single_threaded_blas():
            return TableFit(histogram, self.row_worth, has_all_bins=self.scores is None)

    @cached_property
    def _fits(self) -> list[TableFit]:
        """The fit of the leading pair of columns, and then that of all, if there are more."""
        if self.of_lines is not None or not self.kept.n_counted:
            return []
        pair = self._fit(self.histogram.leading(1))
        return [pair] if len(self.kept.columns) == 2 else [pair, self._fit(self.histogram)]

    @cached_property
    def _of_scores(self) -> list[Correlation]:
        with single_threaded_blas():
            n = self.kept.n_samples * self.row_worth
            return self.scores.correlations(n) if self.scores else []

    @cached_property
    def _best(self) -> Correlation:
        candidates = [*(fit.best for fit in self._fits), *self._of_scores, *(self.of_lines or ())]
        lead = Correlation(0, 1, 1, self.kept.n_samples * self.row_worth)
        best = max(candidates, key=lambda correlation: correlation.gain, default=lead)
        # The bases can follow whatever one column of each side shows clearly in the histogram.
        is_shown = any(
            own.gain > 0 for own in self.of_lines or [fit.best for fit in self._fits[:1]]
        )
        if self.lead and not (is_shown and all(self.lead.is_one_column)):
            return max(best, lead._replace(value=self.lead.correlation), key=Correlation.bound)
        return best

    @cached_property
    def effect_size(self) -> float:
        return shrunk_by_pvalue(self._best.bound(), self.log_pvalue) if self.lead else 0.0

    @cached_property
    def explained(self) -> float:
        if not self.lead:
            return 0.0
        if (self.ratio is None and not self._fits) or (self.scores and self.y_width is None):
            return math.nan
        n = self.kept.n_samples * self.row_worth
        with single_threaded_blas():
            if self.ratio is not None:
                squares = [self.ratio**2]
            else:
                squares = [
                    np.square(ratios_in_histogram(fit.histogram, fit.x, fit.n)).sum()
                    for fit in self._fits
                ]
            ratio = math.sqrt(max(squares) / (self.y_width or 1))
            ratio = max(ratio, ratio_of_scores(self.scores, n)) if self.scores else ratio
        return shrunk_by_pvalue(ratio, self.log_pvalue) ** 2

    @cached_property
    def profile(self) -> Profile | None:
        """None if an old pickle or file has no counts of the columns as they are."""
        sums = self.profile_sums
        if not sums and self.kept.n_counted and not self.setting.has_residuals:
            sums = ProfileSums(self.kept.leading(1))
        if not (sums and sums.histogram.n_counted):
            return None
        # The outer bins of format 2 have no ends, from which a mean could be estimated.
        ends = sums.histogram.columns[1].extremes[np.flatnonzero(sums.histogram.margin(1))]
        is_endless = sums.totals is None and (np.abs(ends) >= LARGEST_FLOAT).any()
        return None if is_endless else Profile.of(sums)

    def interval(self, confidence_level: float) -> tuple[float, float]:
        zscore = float(special.ndtri((1 + confidence_level) / 2))
        best = self._best
        fit = next((fit for fit in self._fits if fit.best is best), None)
        error_ratio = fit.error_ratio() if fit else 1
        error_ratio *= math.sqrt(max(self.block_inflation * self.row_worth, 1))
        best = best._replace(error_ratio=error_ratio)
        others = [correlation for fit in self._fits for correlation in fit.plausible()]
        reach = zscore + UNRESOLVED_ERRORS * best.value * (best.k * best.l > 1.5)
        # With no finding, the best of many large bases is mere noise, and its bound is far out.
        others += [*(self.of_lines or ()), *self._of_scores[-1:]]
        if self.lead or not others:
            others.append(best)
        high = max(other._replace(error_ratio=error_ratio).bound(reach) for other in others)
        # The columns and functions were chosen by looking, so only the test can rule out 0.
        low = best.bound(-zscore) if self.log_pvalue < math.log1p(-confidence_level) else 0.0
        low = shrunk_by_pvalue(low, self.log_pvalue) if self.lead else 0.0
        return low, 1.0 if self.blind_spot else high

    @cached_property
    def blind_spot(self) -> str | None:
        """Say why the bins may hide much of the dependence, if they may."""
        if self.has_drifted:
            return "the first rows fixed the bins, and were not typical of the others"
        for axis, column in enumerate(self.histogram.columns):
            # Unknown and pooled labels have the value −1.
            pooled = (
                self.histogram.margin(axis) @ (column.extremes[:, 1] < 0) if column.levels else 0
            )
            if pooled > MAX_POOLED_SHARE * self.kept.n_counted:
                share = pooled / self.kept.n_counted
                return f"the rarer labels of {column.name}, in {share:.0%} of the rows, are pooled"
        return None

    @cached_property
    def pattern(self) -> Pattern | None:
        if not self.lead:
            return None
        shape, is_pair = self.lead.shape, all(self.lead.is_one_column)
        if self.group_trends in ((1, -1), (-1, 1)):
            return Pattern(Shape.OPPOSED, True)
        profile = self.profile if self.setting.has_residuals else None
        # A residual mixes a column's gaps with its values.
        if profile and (profile.x.is_gap().any() or profile.missing is not None):
            return Pattern(Shape.UNCLEAR, is_pair)
        if not self._fits:
            return Pattern(shape, is_pair)
        pair, whole, total = self._fits[0], self._fits[-1], self._best.bound() ** 2
        is_shown = pair.sharpest.as_found.gain > 0
        is_most = pair.best.bound() ** 2 >= NEARLY_STRONGEST * total
        linear = max((correlation.square for correlation in self._of_scores), default=0)
        if is_interaction(whole, total):
            shape, is_pair = Shape.INTERACTION, False
        elif is_shown and not is_most and linear >= NEARLY_STRONGEST * total:
            is_ordered = all(column.is_ordered for column in pair.histogram.columns)
            shape, is_pair = Shape.TREND if is_ordered else Shape.LABELS, False
        elif is_pair or (is_shown and is_most):
            shape, is_pair = self._shape_of(pair, shape), is_most or not (self.scores and is_shown)
        elif shape in (Shape.INTERACTION, Shape.WAVE):
            local, explained = local_shape(whole)
            shape = local if explained > self.lead.correlation**2 else shape
        is_trend = shape in (Shape.RISING, Shape.FALLING)
        return Pattern(Shape.TREND if is_trend and not is_pair else shape, is_pair)

    @property
    def has_group_trends(self) -> bool:
        """The faint slope of a bend or a wave would contradict the picture."""
        shape = self.pattern and self.pattern.shape
        return any(self.group_trends) and shape in (Shape.RISING, Shape.FALLING, Shape.OPPOSED)

    def _shape_of(self, pair: TableFit, of_lead: Shape) -> Shape:
        if self.gaps:
            if self.gaps.are_main or not self.gaps.present:
                return Shape.GAPS
            pair, of_lead = self.gaps.present, Shape.UNCLEAR
        shape = pair_shape(pair)
        if not shape and self.row_worth < 1:
            # The test has vouched for a pattern, and each of the rows helps to draw it.
            shape = pair_shape(TableFit(pair.histogram, 1, has_all_bins=self.scores is None))
        return shape or faint_shape(pair, of_lead)

    @cached_property
    def gaps(self) -> Gaps | None:
        """Of the leading pair, if missing values are a label."""
        return Gaps.of(self._fits[0].histogram, self._fit) if self._fits else None

    @property
    def column_names(self) -> tuple[str, str] | None:
        """The leading pair, each with its label if that alone explains most of the dependence."""
        if not (self.lead and self.pattern and self.pattern.is_pair):
            return None
        is_most = self.lead.correlation**2 >= NEARLY_STRONGEST * self._best.bound() ** 2
        x, y = (
            self.kept.columns[axis].name + (f"={label}" if is_most and label is not None else "")
            for axis, label in zip((0, self.kept.n_x), self.lead.labels, strict=True)
        )
        return x, y

    @cached_property
    def boxes(self) -> list[Box]:
        if not (self.pattern and self.kept.n_counted) or self.setting.has_residuals:
            return []
        search, boxes = BoxSearch(self.histogram), list[Box]()
        # The test has vouched for this pair and these rows, so its best box need not stand alone.
        is_vouched = self.pattern.is_pair and self.kept.n_counted == self.kept.n_samples
        while len(boxes) < MAX_REGIONS and (box := search.next_box()):
            is_clear = box.g2 * self.row_worth > CHANCE_G2 or (is_vouched and not boxes)
            if not is_clear or (boxes and box.score < FURTHER_REGION_SHARE * boxes[0].score):
                break
            boxes.append(box)
        return sorted(boxes, key=lambda box: -box.score)

    def regions(self) -> list[dict[str, Any]]:
        return list(map(self._region, self.boxes))

    def _region(self, box: Box) -> dict[str, Any]:
        region: dict[str, Any] = {"x": {}, "y": {}}
        for axis, (column, bins) in enumerate(zip(self.histogram.columns, box.bins, strict=True)):
            if not bins.all():
                region["xy"[axis >= self.kept.n_x]][column.name] = column.span(bins)
        scale = self.kept.n_samples / self.kept.n_counted
        region |= {"observed": round(box.observed * scale), "expected": box.expected * scale}
        return region if scale == 1 else region | {"estimated_from": self.kept.n_counted}
