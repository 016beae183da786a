"""What a test knows of its rows: their model, their weights, and what is given."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fsic_fast._data._given import Given, as_given
from fsic_fast._data._groups import as_groups, check_groups
from fsic_fast._data._row_models import Groups, TimeSeries, vouches, warn_if_out_of_time
from fsic_fast._data._strata import by_first_row
from fsic_fast._data._weights import unless_equal
from fsic_fast._general._adjustment._controls import SEASON, Control, control_in_memory
from fsic_fast._general._adjustment._filtered import basis_of
from fsic_fast._general._adjustment._fit import NumberFit
from fsic_fast._general._adjustment._layout import layout_of
from fsic_fast._general._blocks import Blocks, OneBlock
from fsic_fast._general._rows._groups import GroupsModel
from fsic_fast._general._rows._independent import IndependentRows
from fsic_fast._general._rows._model import RowModel
from fsic_fast._general._rows._time_series import TimeSeriesModel
from fsic_fast._typing import Data, Flags, Floats, Floats32, Indices, NanPolicy


@dataclass(frozen=True)
class DesignOptions:
    """``given=``, ``rows=`` and ``weights=``, checked and coded, for rows in memory."""

    n_rows: int
    given: Given | None = None
    series: TimeSeries | None = None
    groups: Indices | None = None
    # Whether the user has said nothing of the rows.
    is_observed: bool = False
    # Only those of a series may be 0, as its rows must stay in their places.
    weights: Floats | None = None

    @classmethod
    def of(
        cls,
        given: Data,
        rows: object,
        n_rows: int,
        nan_policy: NanPolicy,
        *sides: Data,
        weights: Floats | None = None,
    ) -> "DesignOptions | None":
        """Return None for nothing given, equal weights and no model of the user's."""
        if vouches(rows) | (rows is None) and given is None and weights is None:
            return None
        series, groups = rows if isinstance(rows, TimeSeries) else None, None
        if series:
            warn_if_out_of_time(*sides)
        if isinstance(rows, Groups):
            groups = as_groups(rows.labels, n_rows, "Groups").codes
            check_groups(groups)
        columns = as_given(given, n_rows, nan_policy)
        return cls(n_rows, columns, series, groups, rows is None, weights)._unless_plain()

    def in_rows(self, rows: Indices) -> "DesignOptions | None":
        groups = None if self.groups is None else self.groups[rows]
        weights = None if self.weights is None else self.weights[rows]
        given = self.given and self.given.in_rows(rows)
        own = replace(self, n_rows=len(rows), given=given, groups=groups, weights=weights)
        return own._unless_plain()

    def _unless_plain(self) -> "DesignOptions | None":
        has_model = self.series or self.groups is not None
        return self if self.given or has_model or unless_equal(self.weights) is not None else None


@dataclass(frozen=True)
class Design:
    blocks: Blocks
    model: RowModel
    control: Control | None
    # Whether the test looks at the rows, as the user has said nothing of them.
    is_observed: bool = False
    # In memory: the rows that lack a given value or have the weight 0, and so are gaps everywhere.
    absent: Flags | None = None

    @classmethod
    def of(cls, options: DesignOptions, tested: Iterable[Floats] = ()) -> "Design":
        """The `tested` columns are read only to tell strata from copies of single rows."""
        n, given, series = options.n_rows, options.given, options.series
        weights, absent = options.weights, ~given.present if given else np.zeros(n, bool)
        if weights is not None:
            absent, weights = absent | (weights == 0), np.where(weights, weights, weights.max())
        weights = unless_equal(weights)
        model: RowModel | None = None
        if series:
            model = TimeSeriesModel(series, n, is_weighted=weights is not None)
        season = np.arange(n, dtype=np.int64) % series.period if series and series.period else None
        groups = None if options.groups is None else by_first_row(options.groups)
        if given or season is not None:
            names = (*(given.names if given else ()), *(() if season is None else (SEASON,)))
            layout = layout_of(given, season, tested, groups)
            control = control_in_memory(
                names, given, layout, groups, weights, is_series=bool(series)
            )
            blocks = control.blocks
        else:
            control, blocks = None, OneBlock(n, None, groups, weights=weights)
        if groups is not None:
            model = GroupsModel(blocks, has_fit=bool(control and control.fit))
        model = model or IndependentRows(is_fitted=bool(control and not control.is_exact))
        return cls(blocks, model, control, options.is_observed, absent if absent.any() else None)

    @property
    def may_be_plain(self) -> bool:
        """Whether the plain test asks the same question, and will do if rows are independent."""
        is_whole = self.absent is None and not self.blocks.is_weighted
        return is_whole and len(self.model.lags) == 1 and not self.control

    @property
    def fit(self) -> NumberFit | None:
        return self.control.fit if self.control else None

    @property
    def is_fitted(self) -> bool:
        """Whether more is given than exact strata."""
        return bool(self.control and not self.control.is_exact)

    @cached_property
    def innovation_basis(self) -> Floats32 | None:
        """What to take out of the innovations anew. The means of a season, or of strata beside
        groups, are too close to need it."""
        is_series = isinstance(self.model, TimeSeriesModel) and self.controls != (SEASON,)
        is_needed = is_series or (self.fit and self.model.innovation_share)
        return basis_of(self.control) if is_needed and self.control else None

    @property
    def controls(self) -> tuple[str, ...]:
        return self.control.names if self.control else ()
