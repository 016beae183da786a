"""A model of the rows and what is controlled for: from columns to lines, and to their profiles."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fsic_fast._data._given import as_given
from fsic_fast._data._row_models import Groups, TimeSeries, warn_if_out_of_time
from fsic_fast._general._adjustment._controls import Control, plain_features
from fsic_fast._general._adjustment._strata import Strata
from fsic_fast._general._features._lines import (
    WEIGHTS,
    Columns,
    LineGroups,
    centred,
    each_column,
    rank_lines,
)
from fsic_fast._general._rows._groups import GroupsModel
from fsic_fast._general._rows._independent import AdjustedRowsModel
from fsic_fast._general._rows._line_cells import Profile
from fsic_fast._general._rows._model import RowModel
from fsic_fast._general._rows._time_series import TimeSeriesModel
from fsic_fast._typing import Data, Flags, Floats, Floats32, NanPolicy

# Each line is held in both versions, with its squares and its coefficients.
BYTES_PER_LINE = 40


@dataclass(frozen=True)
class Design:
    model: RowModel
    control: Control | None

    @classmethod
    def of(
        cls, given: Data, rows: object, n_rows: int, nan_policy: NanPolicy, *sides: Data
    ) -> "Design | None":
        """Return None for independent rows and nothing given."""
        model: RowModel
        if isinstance(rows, TimeSeries):
            model = TimeSeriesModel(rows, n_rows)
            warn_if_out_of_time(*sides)
        elif isinstance(rows, Groups):
            model = GroupsModel(rows, n_rows)
        elif rows is None:
            model = AdjustedRowsModel()
        else:
            raise TypeError(f"rows must be None, TimeSeries() or Groups(labels); got {rows!r:.60}")
        columns = as_given(given, n_rows, nan_policy)
        if columns or model.season is not None:
            return cls(model, Control(columns, model.season))
        return None if rows is None else cls(model, None)

    @property
    def may_be_plain(self) -> bool:
        """Whether the plain test asks the same question, and will do if rows are independent."""
        return len(self.model.lags) == 1 and not self.control

    @property
    def takes_rows_as_independent(self) -> bool:
        return isinstance(self.model, AdjustedRowsModel)

    @property
    def controls(self) -> tuple[str, ...]:
        return self.control.names if self.control else ()

    @property
    def shares(self) -> tuple[float, ...]:
        """The weight of the levels, and that of the innovations if there are any."""
        share = self.model.innovation_share
        return (1 - share, share) if share else (1,)

    @property
    def entropy(self) -> float:
        """That of the weights of the lags, and of the levels and the innovations."""
        return float(np.log(len(self.model.lags)) - np.log(self.shares) @ self.shares)

    def profile(self, groups: LineGroups, side: int, lag: int) -> Profile:
        n, control = groups.lines.shape[1], self.control
        strata = control.strata if control and not control.width else None
        if strata and lag:
            strata = Strata(strata.codes[paired_rows(n, 0, lag)])
        return Profile(groups, paired_rows(n, side, lag), self.model, strata)


def paired_rows(n: int, side: int, lag: int) -> slice:
    """At a positive lag, each row of x, which is side 0, is paired with a later one of y."""
    return slice(0, n - abs(lag)) if (lag > 0) != side else slice(abs(lag), n)


class Versions:
    """The lines of some columns' levels, and of their innovations."""

    def __init__(self, columns: Columns, design: Design, depth: int) -> None:
        control = design.control
        if control and not control.present.all():
            columns = Columns.of(
                np.where(control.present, columns.values, np.nan), columns.is_label
            )
        self.columns, self._design = columns, design
        self._features = found = (
            control.features(columns, depth) if control else plain_features(columns, depth)
        )
        # Features come with the ordered columns first.
        self._places = np.argsort(np.argsort(columns.is_label, kind="stable"))
        self.is_determined = self.is_nearly_determined = np.zeros(len(columns.values), bool)
        if found.is_determined is not None and found.is_nearly_determined is not None:
            for lines, is_gone in zip(
                [*found.numbers, *found.labels], found.is_determined, strict=True
            ):
                lines *= not is_gone
            self.is_determined = found.is_determined[self._places]
            self.is_nearly_determined = found.is_nearly_determined[self._places]

    @cached_property
    def _held(self) -> Flags | None:
        return self._design.model.held_rows(self.columns.values)

    def _without_held(self, lines: Floats, columns: Flags | int) -> Floats:
        """A row that repeats the last one has nothing new."""
        if self._held is None:
            return lines
        held = self._held[columns]
        return np.where(held[:, None] if lines.ndim == 3 else held, np.nan, lines)

    @cached_property
    def _innovations(self) -> Floats:
        found = self._features
        values = self._design.model.innovations_of_values(found.levels, found.numbers[:, 0])
        return self._without_held(values, ~self.columns.is_label)

    def values(self, version: int) -> Floats:
        """Return the columns as this version sees them. Labels stay as they are."""
        values = self.columns.values.copy()
        values[~self.columns.is_label] = self._innovations if version else self._features.levels
        return values

    def first_lines(self) -> Floats:
        """Return each column's score, or its first label's line, with 0 in missing rows."""
        found = self._features
        firsts: Floats = np.array([lines[0] for lines in (*found.numbers, *found.labels)])
        return np.nan_to_num(firsts[self._places])

    def lines(self, version: int) -> LineGroups:
        found = self._features
        of_groups = found.leverage_factors, found.lack_of_fit
        if version:
            return each_column(*self._innovation_lines(), *of_groups)
        groups = each_column(found.numbers.copy(), found.labels, self.columns, WEIGHTS, *of_groups)
        return groups if self._held is None else replace(groups, held=self._held)

    def _innovation_lines(self) -> tuple[Floats32, list[Floats32], Columns, tuple[float, ...]]:
        """Their own score and its square, and then the innovations of the levels' other lines."""
        found, model, control = self._features, self._design.model, self._design.control
        is_label, numbers = self.columns.is_label, found.numbers
        if control and control.width:
            # New ranks would follow z again, where the spread does.
            newest = model.innovations(numbers[:, :2]) * np.array([[1], [0]], np.float32)
        else:
            newest = rank_lines(self._innovations, 2) * ~self.is_determined[~is_label, None, None]
        older = model.innovations(numbers[:, [1, *range(3, numbers.shape[1])]])
        numbers = self._centred(
            self._without_held(np.concatenate([newest, older], axis=1), ~is_label)
        )
        labels = [
            self._centred(self._without_held(model.innovations(lines), column))
            for lines, column in zip(found.labels, np.flatnonzero(is_label).tolist(), strict=True)
        ]
        columns = self.columns
        if columns.present is not None or self._held is not None:
            firsts = np.array([lines[0] for lines in (*numbers, *labels)])[self._places]
            columns = columns._replace(present=firsts == firsts)
        return numbers, labels, columns, (*model.innovation_weights, *WEIGHTS[3:])

    def _centred(self, lines: Floats) -> Floats32:
        control = self._design.control
        within = control.strata.less_means(lines) if control else centred(lines)
        return np.ascontiguousarray(within, np.float32)
