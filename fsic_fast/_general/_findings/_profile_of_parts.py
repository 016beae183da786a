"""The sums for the profile of a test with `given` or `rows`, over all of its blocks."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fsic_fast._core._bins import MAX_BINS, cut
from fsic_fast._data._gaps import GAP
from fsic_fast._data._outliers import LARGEST_FLOAT
from fsic_fast._data._schema import Schema
from fsic_fast._general._bins._bins import MIN_EVEN_BINS, no_extremes
from fsic_fast._general._blocks import Block, Blocks, PerBlock
from fsic_fast._general._findings._histogram import BinnedColumn, Histogram
from fsic_fast._general._findings._profile import ProfileSums
from fsic_fast._general._pipeline import paired_rows
from fsic_fast._general._side import SideFeatures
from fsic_fast._typing import Floats, Indices

# The rarer labels of y share one bin, as each costs a pass over the rows.
MAX_LABELS = 64
# y may follow its prediction along a line that bends at these quantiles.
KNOTS = (0.05, 0.25, 0.5, 0.75, 0.95)


def profile_sums(
    sides: tuple[SideFeatures, SideFeatures],
    schemas: tuple[Schema, Schema],
    columns: tuple[int, int],
    lag: int,
) -> ProfileSums:
    design, blocks = sides[0].design, sides[0].design.blocks
    x, y = map(_as_given, sides, columns)
    x_edges = _edges(blocks, x, schemas[0].levels.get(columns[0]))
    is_number = columns[1] not in schemas[1].levels
    y_bins, y_extremes = _gap_bins() if is_number else _label_bins(blocks, y)
    shape, extremes = (len(x_edges) + 1, len(y_extremes)), no_extremes(1, len(x_edges) + 2)[0]

    def targets(block: Block) -> Floats:
        own = y(block)
        if is_number:
            return np.where(own == GAP, np.nan, own)[None]
        return np.where(own == own, y_bins(own) == np.arange(shape[1])[:, None], np.nan)

    def sums(block: Block) -> list[Floats]:
        left, right = (paired_rows(block.n_rows, lag, is_y=is_y) for is_y in (False, True))
        a, b = x(block)[left], y(block)[right]
        lines = [b, *(predicted(block)[:, right] if predicted else ())]
        # An incomplete row goes to a spare bin.
        bins = np.where((a == a) & (b == b), x_edges.searchsorted(a, "right"), shape[0])
        np.minimum.at(extremes[:, 0], bins, a)
        np.maximum.at(extremes[:, 1], bins, a)
        weights, size = block.row_weights[left], shape[0] + 1
        counts = np.bincount(bins * shape[1] + y_bins(b), weights, size * shape[1])
        totals = [np.bincount(bins, np.where(b == GAP, 0, own) * weights, size) for own in lines]
        rows = np.bincount(bins, minlength=size)
        return [counts[: -shape[1]], np.array(totals, float)[:, :-1], rows[:-1]]

    with np.errstate(all="ignore"):  # As in a groupby, a mean may be infinite or NaN.
        predicted = _predicted(targets, sides[1], columns[1]) if design.control else None
        counts, totals, rows = blocks.sum(sums)
        mean_weight = counts.sum() / rows.sum()
        counts, totals = counts / mean_weight, totals / mean_weight
    described = map(BinnedColumn.of_schema, schemas, "xy", columns, (extremes[:-1], y_extremes))
    histogram = Histogram.of(described, 1, counts.reshape(shape), int(rows.sum()))
    expected = totals[1:].T if predicted else None
    return ProfileSums(histogram, totals[0], expected, rows if blocks.is_weighted else None)


def _as_given(side: SideFeatures, column: int) -> PerBlock:
    """Return a column with its infinities, and with a label as its place in the schema."""

    def values(block: Block) -> Floats:
        own = side.columns.values(block)[column] - side.columns.is_label[column]
        return np.asarray(np.where(np.abs(own) == LARGEST_FLOAT, np.copysign(np.inf, own), own))

    return side.design.blocks.keep(values)


def _edges(blocks: Blocks, x: PerBlock, levels: tuple[str, ...] | None) -> Floats:
    if levels:
        return np.arange(len(levels), dtype=float)
    sample = np.sort(blocks.margins(lambda block: x(block)[None]))
    edges = cut(sample, MIN_EVEN_BINS, MAX_BINS)[0][0]
    return np.asarray(edges[edges < np.inf])


def _gap_bins() -> tuple[Callable[[Floats], Indices], Floats]:
    """The profile only needs to know whether a number is missing."""
    return lambda values: (values != GAP).astype(np.int64), np.array([[GAP, GAP], [0, 0]])


def _label_bins(blocks: Blocks, y: PerBlock) -> tuple[Callable[[Floats], Indices], Floats]:
    """The last bin holds the unknown and the rarer labels."""
    size = int(max(np.fmax.reduce(y(block), initial=0) for block in blocks)) + 2

    def shifted(codes: Floats) -> Indices:
        return np.nan_to_num(codes + 1).astype(np.int64)

    counts = blocks.sum(lambda block: np.bincount(shifted(y(block)), minlength=size))[1:]
    kept = np.sort(np.argsort(-counts, kind="stable")[:MAX_LABELS])
    places = np.full(size, len(kept))
    places[kept + 1] = np.arange(len(kept))
    return lambda codes: places[shifted(codes)], np.append(kept, -1.0).repeat(2).reshape(-1, 2)


def _predicted(targets: PerBlock, side: SideFeatures, column: int) -> PerBlock:
    """Return what the given columns predict of the targets, in the targets' own units.

    In exact strata that is their mean. A fit is on a scale of its own, so the targets are regressed
    on its predictions.
    """
    blocks = side.design.blocks
    targets = blocks.keep(targets)
    if not side.design.is_fitted:
        means = blocks.means_by("strata", targets)[0]
        return lambda block: means[:, block.strata.labels[block.strata.codes]]
    fitted = blocks.keep(side.predictions(column))
    sample = blocks.margins(fitted)
    knots = np.nanquantile(sample[0], KNOTS)[:, None] if len(sample) == 1 else np.empty((0, 1))

    def bases(block: Block) -> Iterator[tuple[Floats, Floats]]:
        """Yield the regressors and the targets of each piece. Both are 0 in a missing row."""
        predictions, wanted = fitted(block), targets(block)
        for piece in block.pieces():
            own, is_present = predictions[:, piece], ~np.isnan(wanted[0, piece])
            basis = np.vstack([is_present, own, np.maximum(own[0] - knots, 0)], dtype=float)
            yield np.nan_to_num(basis) * is_present, np.where(is_present, wanted[:, piece], 0)

    def products(block: Block) -> Any:
        weights, pieces = block.row_weights, zip(block.pieces(), bases(block), strict=True)
        return sum(a * weights[piece] @ np.vstack([a, b]).T for piece, (a, b) in pieces)

    gram, cross = np.hsplit(sums := blocks.sum(products), [len(sums)])
    slopes = (np.linalg.pinv(gram, 1e-10, hermitian=True) @ cross).T
    return lambda block: np.hstack([slopes @ basis for basis, _ in bases(block)])
