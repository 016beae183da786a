"""The result of `groupwise`."""

from dataclasses import dataclass, field
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from fsic_fast._results._pairwise import FIELDS, SHOWN, not_tested
from fsic_fast._results._single import format_pvalue
from fsic_fast._typing import Floats, Indices


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class GroupwiseResult:
    """Arrays with an entry for each group.

    A group in `reasons` is NaN in all but `n_samples`, and does not count towards the q-values.

    Attributes
    ----------
    groups : ndarray
        The groups' labels, sorted; those of an ordered category in its order.
    statistic, pvalue, log_pvalue : ndarray
        As `independence_test` gives them for the group's rows.
    qvalue : ndarray
        Benjamini and Hochberg's adjusted p-value, over all tested groups.
    effect_size : ndarray
        From 0 to 1, less what chance explains. For a linear trend it is near |correlation|.
    n_samples : ndarray
        The group's complete rows.
    n_omitted : int
        The rows that had a missing value, or no group.
    reasons : dict
        Why a group could not be tested, by its label.
    """

    groups: np.ndarray[Any, Any]
    statistic: Floats
    pvalue: Floats
    log_pvalue: Floats
    qvalue: Floats
    effect_size: Floats
    n_samples: Indices
    n_omitted: int
    reasons: dict[Any, str]
    _backend: Any = field(default="pandas")

    def to_frame(self) -> Any:
        """List the groups, strongest evidence first and untested ones last.

        The frame is of the library of `groups` or x, or of pandas for arrays. Its columns are
        group, statistic, pvalue, log_pvalue, qvalue, effect_size and n_samples.
        """
        order = np.argsort(self.log_pvalue, kind="stable")
        table = {"group": self.groups[order]} | {
            name: getattr(self, name)[order] for name in FIELDS
        }
        return nw.from_dict(table, backend=self._backend).to_native()

    def __repr__(self) -> str:
        found, n_tested = np.flatnonzero(self.qvalue <= 0.05), len(self.groups) - len(self.reasons)
        omitted = f"; {self.n_omitted:,} rows with missing values dropped" if self.n_omitted else ""
        summary = f"{n_tested:,} groups tested, {len(found):,} dependent at q <= 0.05{omitted}"
        lines = [f"GroupwiseResult({summary})"]
        lines += [
            f"  {self.groups[i]}: effect size {self.effect_size[i]:.2f}, "
            f"p = {format_pvalue(self.log_pvalue[i])}, {self.n_samples[i]:,} rows"
            for i in found[np.argsort(self.log_pvalue[found], kind="stable")[:SHOWN]]
        ]
        return "\n".join(lines + not_tested(self.reasons))
