"""Where missing values are a label, tells a pattern in the gaps from one in the values."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fsic_fast._data._pair import MIN_ROWS
from fsic_fast._general._findings._histogram import Histogram
from fsic_fast._general._findings._strength import TableFit


class Gaps(NamedTuple):
    # The column whose gaps say most, and the fit with only whether it is missing.
    axis: int
    flagged: TableFit
    # The fit of the rows that miss neither column, if they have any pattern to show.
    present: TableFit | None

    @classmethod
    def of(cls, pair: Histogram, fit: Callable[[Histogram], TableFit]) -> "Gaps | None":
        are_gaps, flagged = [column.is_gap() for column in pair.columns], {}
        for axis, is_gap in enumerate(are_gaps):
            if is_gap.any() and not is_gap.all():
                mergers = [np.arange(len(own)) for own in are_gaps]
                mergers[axis] = is_gap.astype(np.int64)
                flagged[axis] = fit(pair.merged(mergers))
        if not flagged:
            return None
        axis = max(flagged, key=lambda axis: flagged[axis].best.gain)
        rest = pair._replace(counts=pair.counts * np.outer(~are_gaps[0], ~are_gaps[1]))
        rest = rest.without_empty_bins()
        has_pattern = rest.n_counted >= MIN_ROWS and min(rest.counts.shape) > 1
        return cls(axis, flagged[axis], fit(rest) if has_pattern else None)

    @property
    def are_main(self) -> bool:
        """Whether the gaps hold more evidence than the values."""
        own, other = self.flagged, self.present
        return not other or own.best.gain * own.n > other.best.gain * other.n
