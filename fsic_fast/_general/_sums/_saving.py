"""A grid's plan and sums as named arrays.

The features are saved, and not the rule that made them, so that a later release can add rows
to a saved accumulator. Whatever a compiled loop uses as an index is checked on the way in.
"""

from typing import Any

import numpy as np

from fsic_fast._archive import Record
from fsic_fast._core._bins import MAX_BINS
from fsic_fast._data._options import check_count
from fsic_fast._data._schema import Schema
from fsic_fast._data._sparse import N_HASHED_SUMS
from fsic_fast._general._bins._bins import Bins
from fsic_fast._general._features._groups import FeatureGroups, Kind
from fsic_fast._general._features._series import RankSeries
from fsic_fast._general._sums._binned_rows import BinnedRows
from fsic_fast._general._sums._counts import CountPlan, PairCounts
from fsic_fast._general._sums._pair_grids import PairGrid
from fsic_fast._general._sums._products import SeriesPlan, SeriesSums
from fsic_fast._general._sums._summary import GridPlan
from fsic_fast._inference._cross import CrossMoments, GroupScatters, Scatter
from fsic_fast._typing import Floats, Indices

SERIES_FIELDS = ("sources", "values", "projection", "n_squares", "factors")


def plan_record(plan: GridPlan) -> Record:
    arrays: dict[str, Any] = {}
    for side, bins in zip("xy", plan.bins, strict=True):
        arrays |= {f"{side}.edges": bins.edges, f"{side}.counts": bins.counts}
        for name, columns in (("kept", bins.kept), ("hashed", bins.hashed)):
            arrays |= {} if columns is None else {f"{side}.{name}": columns}
    for side, series in zip("xy", plan.series, strict=True) if isinstance(plan, SeriesPlan) else ():
        arrays |= {f"{side}.{name}": getattr(series, name) for name in SERIES_FIELDS}
        arrays[f"{side}.groups"] = series.groups.table
    if isinstance(plan, SeriesPlan) and plan.pair_grids:
        arrays["pair_grids"] = plan.pair_grids
    header = {side: schema.to_json() for side, schema in zip("xy", plan.schemas, strict=True)}
    return Record(header, {name: np.asarray(array, float) for name, array in arrays.items()})


def read_plan(record: Record) -> GridPlan:
    x, y = _read_bins(record, "x"), _read_bins(record, "y")
    if "x.groups" in record.arrays:
        series = _read_series(record, "x", x), _read_series(record, "y", y)
        # Format versions before 4 have no grids of pairs, and go on without them.
        grids = tuple(_read_pair_grid(row, series) for row in record.arrays.get("pair_grids", ()))
        return SeriesPlan((x, y), series, grids)
    require(len(x.edges) == len(y.edges) == 1, "features are missing")
    return CountPlan((x, y))


def sums_record(sums: PairCounts | SeriesSums) -> Record:
    header, arrays = {"n_samples": sums.n_samples}, _sums_arrays(sums)
    if isinstance(sums, PairCounts):
        totals = {} if sums.totals is None else {"totals": sums.totals}
        return Record(header, arrays | {"extremes": sums.extremes} | totals)
    assert sums.sample
    arrays |= {"extremes": sums.sample.extremes, "sample": sums.sample.bins.astype(float)}
    return Record(header | {"n_sampled_from": sums.sample.n_samples}, arrays)


def _sums_arrays(sums: PairCounts | SeriesSums) -> dict[str, Floats]:
    if isinstance(sums, PairCounts):
        return {"table": sums.table}
    arrays = {"cross": sums.moments.cross}
    arrays |= {f"pairs.{index}": own for index, own in enumerate(sums.of_pairs)}
    for side, own in (("x", sums.moments.x), ("y", sums.moments.y)):
        parts = [np.append(np.vstack([s.squares, s.cubes]), s.fourths) for s in own.scatters]
        arrays[f"{side}.powers"] = np.vstack([own.centre, own.powers])
        arrays[f"{side}.scatters"] = np.concatenate([np.empty(0), *parts])
    return arrays


def read_sums(record: Record, plan: GridPlan) -> PairCounts | SeriesSums:
    empty, arrays = plan.empty(), record.arrays
    n = check_count("n_samples", record.header["n_samples"], 0)
    for name, zeros in _sums_arrays(empty).items():
        is_sound = arrays[name].shape == zeros.shape and np.isfinite(arrays[name]).all()
        require(is_sound, "sums do not match its bins")
    if isinstance(empty, PairCounts):
        require(arrays["table"].min() >= 0 and arrays["table"].sum() == n, "counts do not add up")
        extremes = arrays["extremes"] if "extremes" in arrays else _extremes_of_edges(plan, empty)
        require(extremes.shape == empty.extremes.shape, "extremes do not match its bins")
        totals = arrays.get("totals")
        require(totals is None or totals.shape == empty.table.shape[:1], "totals do not match")
        return PairCounts(arrays["table"], extremes, n, totals)

    def read_side(side: str, ranges: tuple[slice, ...]) -> GroupScatters:
        powers, rest, scatters = arrays[f"{side}.powers"], arrays[f"{side}.scatters"], []
        for part in ranges:
            size = part.stop - part.start
            matrix, (fourths,), rest = np.split(rest, [size * (size + 1), size * (size + 1) + 1])
            *squares, cubes = matrix.reshape(-1, size)
            scatters.append(Scatter(powers[0, part], np.array(squares), cubes, float(fourths)))
        return GroupScatters(powers[0], powers[1:], tuple(scatters), ranges)

    x, y = read_side("x", empty.moments.x.ranges), read_side("y", empty.moments.y.ranges)
    of_pairs = tuple(arrays[f"pairs.{index}"] for index in range(len(empty.of_pairs)))
    return SeriesSums(CrossMoments(n, x, y, arrays["cross"]), _read_sample(record, plan), of_pairs)


def _extremes_of_edges(plan: GridPlan, empty: PairCounts) -> Floats:
    """Format version 2 has no extremes, so let each bin reach its edges."""
    extremes = empty.extremes.copy()
    for own, bins in zip(extremes, plan.bins, strict=True):
        edges = bins.edges[0, : bins.n_bins(0)]
        own[: len(edges), 0], own[: len(edges), 1] = (
            [-np.inf, *edges[:-1]],
            np.nextafter(edges, -np.inf),
        )
        if bins.schema.levels:
            own[: len(edges)] = np.arange(-1, len(edges) - 1)[:, None]
    return extremes


def _read_sample(record: Record, plan: GridPlan) -> BinnedRows:
    empty = BinnedRows.empty(plan.bins)
    if "sample" not in record.arrays:  # as in format version 2
        return empty
    bins, extremes = record.arrays["sample"], record.arrays["extremes"]
    n_bins = [[side.counts.shape[1]] for side in plan.bins for _ in side.edges]
    require(
        bins.shape[:-1] == empty.bins.shape[:-1]
        and _are_indices(bins, np.array(n_bins))
        and extremes.shape == empty.extremes.shape,
        "sampled rows do not match its bins",
    )
    n = check_count("n_sampled_from", record.header["n_sampled_from"], bins.shape[1])
    return BinnedRows(bins.astype(np.uint8), extremes, n)


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(f"its {fault}")


def _are_indices(values: Floats, limit: float | Floats | Indices) -> bool:
    return bool(((values >= 0) & (values < limit) & (values == np.floor(values))).all())


def _read_bins(record: Record, side: str) -> Bins:
    schema, kept = Schema.from_json(record.header[side]), record.arrays.get(f"{side}.kept")
    edges, counts = (
        np.ascontiguousarray(record.arrays[f"{side}.{k}"]) for k in ("edges", "counts")
    )
    (width, n_bins), hashed = counts.shape, record.arrays.get(f"{side}.hashed")
    has_any_bins = bool(schema.levels) and "x.groups" not in record.arrays
    require(
        width == len(edges) == (schema.width if kept is None else len(kept) + N_HASHED_SUMS)
        and n_bins <= edges.shape[1]
        and (has_any_bins or edges.shape[1] <= MAX_BINS)
        and (edges[:, 1:] >= edges[:, :-1]).all()
        and (edges[:, n_bins - 1] == np.inf).all()
        and _are_indices(counts, np.inf)
        and (kept is None or _are_indices(kept, schema.width))
        and (hashed is None or (hashed.shape[:-1] == (2,) and _are_indices(hashed, schema.width))),
        "bins do not match its columns",
    )
    columns = (None if own is None else own.astype(np.int64) for own in (kept, hashed))
    return Bins(schema, edges, counts, *columns)


def _read_pair_grid(row: Floats, series: tuple[RankSeries, RankSeries]) -> PairGrid:
    grid = PairGrid(*map(int, row))
    scores, targets = series[grid.side].scores, series[1 - grid.side].leading
    require(
        2 <= grid.n_factors <= scores.stop - scores.start
        and 1 <= grid.n_targets <= targets.stop - targets.start,
        "pairs do not match its features",
    )
    return grid


def _read_series(record: Record, side: str, bins: Bins) -> RankSeries:
    sources, values, projection, n_squares, factors = (
        record.arrays[f"{side}.{name}"] for name in SERIES_FIELDS
    )
    table = np.ascontiguousarray(record.arrays[f"{side}.groups"])
    first_product = len(projection) + 1 + len(sources)
    require(
        _are_indices(sources, len(bins.edges))
        and values.shape == (len(sources), bins.counts.shape[1])
        and np.isfinite(values.sum() + projection.sum() + table.sum())
        and factors.shape[1:] == (2,)
        and _are_indices(factors, first_product + np.arange(len(factors))[:, None])
        and len(table) == 7
        and _are_indices(table[0], table[1])
        and _are_indices(table[1], first_product + len(factors) + 1)
        and _are_indices(table[2], len(Kind)),
        "features do not match its bins",
    )
    return RankSeries(
        sources.astype(np.int64),
        values.astype(np.float32, order="C"),
        projection.astype(np.float32),
        int(n_squares),
        factors.astype(np.int64, order="C"),
        FeatureGroups(table),
    )
