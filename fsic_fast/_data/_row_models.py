"""What a user can say about how the rows depend on one another."""

import sys
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from fsic_fast._data._indexes import index_of
from fsic_fast._data._options import check_count
from fsic_fast._data._warnings import warn
from fsic_fast._typing import Data
from fsic_fast.exceptions import TimeIndexWarning

# Months differ by a tenth in length. A step this many times the usual one has skipped a row.
SKIPPING_STEP = 1.5


@dataclass(frozen=True)
class TimeSeries:
    """For ``rows=``: the rows are in time order, and evenly spaced.

    Each side may trend, wander or change its spread. Keep a gap as a row of missing values, so
    that the later rows stay in their places.

    Parameters
    ----------
    max_lag : int
        Also pair each row of x with those of y up to this many rows earlier and later. The
        p-value allows for the search. At most a quarter of the rows.
    period : int, optional
        The rows in a season, such as 12 for months. Its pattern is taken out of both sides.
        At most a third of the rows.

    Examples
    --------
    >>> import numpy as np
    >>> from fsic_fast import TimeSeries, independence_test
    >>> x, y = np.random.default_rng(0).standard_normal((2, 500)).cumsum(axis=1)
    >>> independence_test(x, y, rows=TimeSeries()).pvalue > 0.05
    True
    >>> independence_test(x[3:], x[:-3] + y[3:], rows=TimeSeries(max_lag=5)).lag
    3
    """

    max_lag: int = 0
    period: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "max_lag", check_count("max_lag", self.max_lag, 0))
        if self.period is not None:
            object.__setattr__(self, "period", check_count("period", self.period, 2))


@dataclass(frozen=True, eq=False, repr=False)
class Groups:
    """For ``rows=``: repeated measures, such as several rows for each patient or firm.

    The groups must be independent of one another. Within a group, rows may depend on one
    another in any way. Dependence between the groups' levels counts, as does that within groups.

    Parameters
    ----------
    labels : array_like
        The group of each row, in any order. There must be at least 5, and under 10 can show
        hardly anything. For a file, it is the name of a column.

    Examples
    --------
    >>> import numpy as np
    >>> from fsic_fast import Groups, independence_test
    >>> rng, patient = np.random.default_rng(0), np.arange(1000) // 50
    >>> x, y = rng.standard_normal((2, 20))[:, patient] + rng.standard_normal((2, 1000))
    >>> independence_test(x, y, rows=Groups(patient)).pvalue > 0.05
    True
    """

    labels: Data

    def __repr__(self) -> str:
        return f"Groups(<{type(self.labels).__name__}>)"


# What ``rows=`` takes. With None the test looks at the rows; a stream takes only the last two.
RowsOption: TypeAlias = TimeSeries | Groups | Literal["independent"] | None
StreamedRowsOption: TypeAlias = Literal["independent"] | None


def vouches(rows: object, *, is_streamed: bool = False) -> bool:
    """Check ``rows=``, and tell whether the user vouches for the rows."""
    if rows is None or (isinstance(rows, str) and rows == "independent"):
        return rows is not None
    if isinstance(rows, TimeSeries | Groups) and not is_streamed:
        return False
    choices = '"independent"' if is_streamed else '"independent", TimeSeries() or Groups(labels)'
    error = ValueError if isinstance(rows, str) else TypeError
    raise error(f"rows must be None{' or' if is_streamed else ','} {choices}; got {rows!r:.60}")


def design_inputs(given: Data, rows: object) -> dict[str, Data]:
    """Return, by name, what ``given=`` and ``rows=`` hold for each row."""
    return {"given": given, "Groups": rows.labels if isinstance(rows, Groups) else None}


def warn_if_out_of_time(*sides: Data) -> None:
    """Hold a pandas index of times against what `TimeSeries` says of the rows."""
    pandas = sys.modules.get("pandas")
    if not pandas:
        return
    times = pandas.DatetimeIndex | pandas.PeriodIndex
    index: Any = next((own for own in map(index_of, sides) if isinstance(own, times)), None)
    if index is None or len(index) < 3:
        return
    if not index.is_monotonic_increasing:
        warn(
            "the index is not in time order, but rows are taken as they come; use sort_index()",
            TimeIndexWarning,
        )
    elif not (isinstance(index, pandas.DatetimeIndex) and index.freq):
        steps = np.diff(index.asi8)
        if steps.max() > SKIPPING_STEP * np.median(steps) or not steps.min():
            warn(
                "the index is not evenly spaced, but rows are taken as if they were. To keep its "
                'gaps as rows, use asfreq() and nan_policy="omit"',
                TimeIndexWarning,
            )
