"""Tiles of sums become the matrices of `pairwise`."""

from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._core._pairs import TileSide, score_tile
from fsic_fast._data._row_dependence._observation import Observation
from fsic_fast._general._features._coarse import SMOOTH_KINDS
from fsic_fast._general._features._codings import Codes, PanelPlan, TablePlan
from fsic_fast._general._features._groups import Kind
from fsic_fast._general._features._one_column import MIN_FEATURE_ROWS
from fsic_fast._general._features._weights import kind_weights
from fsic_fast._general._sums._tiles import SideSums, TileSums
from fsic_fast._typing import Flags, Floats, Indices

# A column that is also read as labels has a direction if its numbers have this share of the effect.
ORDER_SHARE = 0.7


class Outcomes(NamedTuple):
    """Matrices with an entry for each pair of the user's columns."""

    log_pvalue: Floats
    effect_size: Floats
    direction: NDArray[np.int8]
    n_samples: Indices
    lag: NDArray[np.int32]
    # The correlation ratios: the roots of what x explains of y, and y of x.
    ratio: Floats
    reverse_ratio: Floats

    @classmethod
    def untested(cls, shape: tuple[int, ...]) -> "Outcomes":
        log_pvalue, effect_size, *ratios = np.full((4, *shape), np.nan)
        direction, lag = np.zeros(shape, np.int8), np.zeros(shape, np.int32)
        return cls(log_pvalue, effect_size, direction, np.zeros(shape, np.int64), lag, *ratios)

    @property
    def sizes(self) -> tuple[Floats, Floats, Floats]:
        """Those that shrink as the p-value nears 0.05."""
        return self.effect_size, self.ratio, self.reverse_ratio

    def turned(self) -> "Outcomes":
        """Swap x and y. It has no lags."""
        own = self._replace(ratio=self.reverse_ratio, reverse_ratio=self.ratio)
        return Outcomes(*(matrix.T for matrix in cast(Any, own)))


def joined_outcomes(
    readings: list[tuple[Any, Outcomes]], is_raw: Flags | bool = False
) -> tuple[Outcomes, Indices]:
    """Join readings with weights, as `_verdicts.joined` does, and tell each pair's strongest.

    The first decides which pairs are tested. Where another has no p-value, it has no evidence.
    Pairs that are `is_raw` keep their sizes at any p-value, as that is not final.
    """
    main = readings[0][1]
    with np.errstate(divide="ignore"):
        terms = np.array([np.log(w) - np.nan_to_num(own.log_pvalue) for w, own in readings])
    log_pvalue = np.minimum(-np.logaddexp.reduce(terms), 0) + 0 * main.log_pvalue
    is_found = log_pvalue <= np.log(SIGNIFICANCE)
    strongest, is_found = terms.argmax(axis=0) * is_found, is_found | is_raw
    effect_size, direction, lag, *ratios = (
        np.choose(strongest, [getattr(own, name) for _, own in readings]) * is_found
        for name in ("effect_size", "direction", "lag", "ratio", "reverse_ratio")
    )
    return Outcomes(log_pvalue, effect_size, direction, main.n_samples, lag, *ratios), strongest


class PairMatrices:
    """Where x is y, only the tiles on and above the diagonal need be filled."""

    def __init__(self, x: TablePlan, y: TablePlan, observation: Observation) -> None:
        self._x, self._y = x, y
        self._inflation = observation.inflation
        self._copies = 1.0 if observation.copies is None else observation.copies
        self._weights = kind_weights(x.n_rows, is_coarse=True)[[*SMOOTH_KINDS, Kind.DETAIL]]
        self._descriptions: dict[int, object] = {}
        shape = x.width + len(x.read_twice), y.width + len(y.read_twice)
        # One allocation holds all matrices of the result: fresh pages cost less in a large block.
        block = np.empty((7 + (x is not y), *shape))
        block[3], block[4:] = 0, np.nan
        self._n_samples = block[3].view(np.int64)
        self._log_pvalue, self._effect_size, self._ratio = block[4:7]
        self._reverse_ratio = self._ratio.T if x is y else block[7]
        self._direction = np.zeros(shape, np.int8)
        self.spare = block[:3].reshape(3, -1)[:, : x.width * y.width].reshape(3, x.width, y.width)

    def _side(self, plan: PanelPlan, codes: Codes | None, sums: SideSums) -> TileSide:
        weights, earlier = self._weights.tolist(), self._descriptions.get(id(plan))
        side = TileSide(plan.compiled(codes), *sums, weights, MIN_FEATURE_ROWS, earlier)
        self._descriptions[id(plan)] = side.descriptions
        return side

    def fill(self, x: PanelPlan, y: PanelPlan, sums: TileSums) -> None:
        n_rows = np.broadcast_to(sums.n_rows, (len(x.places), len(y.places)))
        left, right = map(self._side, (x, y), sums.codes or (None, None), (sums.x, sums.y))
        cross = sums.cross if isinstance(sums.cross, np.ndarray) else _cells(x, y, sums.cross)
        inflation, copies = (
            own[np.ix_(*([coding.column for coding in plan.codings] for plan in (x, y)))]
            if isinstance(own, np.ndarray)
            else own
            for own in (self._inflation, self._copies)
        )
        products = None if sums.codes else cross
        tests, direction = score_tile(left, right, products, n_rows, inflation, copies, x is y)
        if x is y:
            tests = np.fmax(tests, tests[[0, 1, 3, 2]].swapaxes(1, 2))
            direction = direction + direction.T
        block = block_at(x.places, y.places)
        self._ratio[block], self._reverse_ratio[block] = tests[2:]
        matrices = self._log_pvalue, self._effect_size, self._direction, self._n_samples
        for matrix, values in zip(matrices, (*tests[:2], direction, n_rows), strict=True):
            matrix[block] = values
            if self._x is self._y:
                matrix[block_at(y.places, x.places)] = values.T

    def finish(self) -> Outcomes:
        x, y = self._x, self._y
        lag = np.zeros((x.width, y.width), np.int32)
        if not (x.read_twice or y.read_twice):
            return Outcomes(
                self._log_pvalue,
                self._effect_size,
                self._direction,
                self._n_samples,
                lag,
                self._ratio,
                self._reverse_ratio,
            )
        own = slice(x.width), slice(y.width)
        as_numbers = self._effect_size[own].copy()
        log_inverse_p = np.add.outer(_log_weights(x), _log_weights(y)) - self._log_pvalue
        # A column explains as ids where those are its stronger reading, as in a single test. It is
        # explained as the user gave it.
        ratio = _of_stronger(self._ratio[:, own[1]], log_inverse_p[:, own[1]], x)
        reverse_ratio = _of_stronger(self._reverse_ratio[own[0]].T, log_inverse_p[own[0]].T, y).T
        effect_size = _of_stronger(self._effect_size.T, log_inverse_p.T, y).T
        log_inverse_p = _fold(log_inverse_p.T, y).T
        effect_size = _of_stronger(effect_size, log_inverse_p, x)
        log_inverse_p = _fold(log_inverse_p, x)
        # Where rows depend on one another, the p-value is not final.
        is_kept = (log_inverse_p > -np.log(SIGNIFICANCE)) | (self._inflation > 1)
        effect_size, ratio, reverse_ratio = (
            np.multiply(matrix, is_kept, order="C")
            for matrix in (effect_size, ratio, reverse_ratio)
        )
        for matrix in (log_inverse_p, effect_size, ratio, reverse_ratio) if x is y else ():
            np.fill_diagonal(matrix, np.nan)
        is_monotone = (effect_size > 0) & (as_numbers > ORDER_SHARE * effect_size)
        direction = self._direction[own] * is_monotone
        return Outcomes(
            np.minimum(-log_inverse_p, 0),
            effect_size,
            direction,
            self._n_samples[own],
            lag,
            ratio,
            reverse_ratio,
        )


def _cells(
    x: PanelPlan, y: PanelPlan, tables: sparse.csr_array
) -> tuple[NDArray[np.void], Indices]:
    """List the filled cells of one pair of columns after another, and where each pair's end."""
    filled = tables.tocoo()
    i, j = x.offsets.searchsorted(filled.row, "right"), y.offsets.searchsorted(filled.col, "right")
    cells = np.empty(filled.nnz, [("row", np.intc), ("column", np.intc), ("count", float)])
    cells["row"], cells["column"] = filled.row - x.offsets[i - 1], filled.col - y.offsets[j - 1]
    cells["count"], pairs = filled.data, (i - 1) * len(y.places) + j - 1
    sizes = np.bincount(pairs, minlength=len(x.places) * len(y.places))
    return cells[np.argsort(pairs, kind="stable")], np.append(0, sizes.cumsum())


def block_at(rows: Indices, columns: Indices) -> Any:
    if all(places[-1] - places[0] < len(places) for places in (rows, columns)):
        return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    return np.ix_(rows, columns)


def _log_weights(plan: TablePlan) -> Floats:
    """The two readings of a column are joined by a weighted Bonferroni test."""
    weights = np.append(np.ones(plan.width), list(plan.read_twice.values()))
    weights[list(plan.read_twice)] -= weights[plan.width :]
    return np.asarray(np.log(weights))


def _of_stronger(sizes: Floats, evidence: Floats, plan: TablePlan) -> Floats:
    """Take a column's size as labels only where that reading has more evidence."""
    sizes, twice = sizes.copy(), list(plan.read_twice)
    sizes[plan.width :] *= ~(evidence[plan.width :] < evidence[twice])
    return _fold(sizes, plan)


def _fold(matrix: Floats, plan: TablePlan) -> Floats:
    columns = list(plan.read_twice)
    matrix[columns] = np.fmax(matrix[columns], matrix[plan.width :])
    return matrix[: plan.width]
