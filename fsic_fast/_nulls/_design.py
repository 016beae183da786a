"""A model of the rows and what is controlled for: from columns to lines, and to their profiles."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fsic_fast._features._lines import (
    WEIGHTS,
    Columns,
    LineGroups,
    centred,
    each_column,
    label_lines,
    rank_lines,
)
from fsic_fast._features._strata import Strata
from fsic_fast._input._frames import warn_if_indexes_disagree
from fsic_fast._input._row_models import Groups, TimeSeries, warn_if_out_of_time
from fsic_fast._nulls._repeated_measures import GroupsModel
from fsic_fast._nulls._row_model import Profile, RowModel
from fsic_fast._nulls._time_series import TimeSeriesModel
from fsic_fast._typing import Data, Floats, Lines


@dataclass(frozen=True)
class Design:
    model: RowModel

    @classmethod
    def of(cls, rows: object, n_rows: int, x: Data, y: Data) -> "Design":
        if isinstance(rows, TimeSeries):
            warn_if_out_of_time(rows, x, y)
            return cls(TimeSeriesModel(rows, n_rows))
        if isinstance(rows, Groups):
            model = GroupsModel(rows, n_rows)
            warn_if_indexes_disagree(x, rows.labels)
            return cls(model)
        raise TypeError(f"rows must be None, TimeSeries() or Groups(labels); got {rows!r:.60}")

    @property
    def may_be_plain(self) -> bool:
        """Whether the plain test asks the same question, and will do if rows are independent."""
        return len(self.model.lags) == 1 and not self.model.season

    @property
    def controls(self) -> tuple[str, ...]:
        """Name what is taken out of both sides."""
        return ("the season",) if self.model.season else ()

    @property
    def shares(self) -> tuple[float, ...]:
        """The weight of the levels, and that of the innovations if there are any."""
        share = self.model.innovation_share
        return (1 - share, share) if share else (1,)

    @property
    def entropy(self) -> float:
        """That of the weights of the lags, and of the levels and the innovations."""
        return float(np.log(len(self.model.lags)) - np.log(self.shares) @ self.shares)

    def adjusted(self, values: Floats) -> Floats:
        season = self.model.season
        return season.less_means(values) if season else values

    def profile(self, groups: LineGroups, side: int, lag: int) -> Profile:
        n, season = groups.lines.shape[1], self.model.season
        strata = Strata(season.codes[: n - abs(lag)]) if season and lag else season
        return Profile(groups, paired_rows(n, side, lag), self.model, strata)


def paired_rows(n: int, side: int, lag: int) -> slice:
    """At a positive lag, each row of x, which is side 0, is paired with a later one of y."""
    return slice(0, n - abs(lag)) if (lag > 0) != side else slice(abs(lag), n)


class Versions:
    """The lines of some columns' levels, and of their innovations."""

    def __init__(self, columns: Columns, design: Design, depth: int) -> None:
        self.columns, self._design = columns, design
        self._levels = design.adjusted(columns.values[~columns.is_label])
        self._numbers = self._centred(rank_lines(self._levels, depth))
        self._labels = [self._centred(label_lines(c)) for c in columns.values[columns.is_label]]

    def _centred(self, lines: Lines) -> Lines:
        return np.ascontiguousarray(centred(self._design.adjusted(lines)), np.float32)

    @cached_property
    def _innovations(self) -> Floats:
        return self._design.model.innovations_of_values(self._levels)

    def values(self, version: int) -> Floats:
        """Return the columns as this version sees them. Labels stay as they are."""
        values = self.columns.values.copy()
        values[~self.columns.is_label] = self._innovations if version else self._levels
        return values

    def lines(self, version: int) -> LineGroups:
        if not version:
            return each_column(self._numbers.copy(), self._labels, self.columns, WEIGHTS)
        innovations = self._design.model.innovations
        # Their own score and its square, and then the innovations of the levels' other lines.
        older = self._numbers[:, [1, *range(3, self._numbers.shape[1])]]
        numbers = np.concatenate([rank_lines(self._innovations, 2), innovations(older)], axis=1)
        labels = [self._centred(innovations(lines)) for lines in self._labels]
        weights = (*self._design.model.innovation_weights, *WEIGHTS[3:])
        return each_column(self._centred(numbers), labels, self.columns, weights)
