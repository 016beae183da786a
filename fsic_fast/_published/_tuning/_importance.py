"""Which columns a tuned test relied on."""

import numpy as np

from fsic_fast._data._pair import Pair, as_pair
from fsic_fast._data._tables import dense
from fsic_fast._published._features._bandwidth import SAMPLE_ROWS
from fsic_fast._published._features._locations import Locations
from fsic_fast._published._features._maps import KernelFeatures
from fsic_fast._published._features._warped import WarpedGaussian
from fsic_fast._published._statistics._witness import NFSIC
from fsic_fast._published._statistics._witness_sums import final_moments
from fsic_fast._typing import Floats, Indices, Sample

# Each examined column costs one pass over the rows.
MAX_EXAMINED = 20


def column_importance(
    pair: Pair, rows: Indices, locations: Locations, n_threads: int
) -> tuple[dict[str, float], dict[str, float]]:
    """Return, for each side, the share of the statistic on `rows` lost without each column."""
    if pair.x.schema.width == pair.y.schema.width == 1:
        return {pair.x.schema.source_labels("x")[0]: 1.0}, {
            pair.y.schema.source_labels("y")[0]: 1.0
        }
    held_out = as_pair(pair.take(pair.x, rows), pair.take(pair.y, rows), "raise")

    def statistic(features: list[KernelFeatures]) -> float:
        moments = final_moments(held_out, features[0], features[1], n_threads)
        return NFSIC(moments, None, "null", 0).value

    whole, shares = statistic(list(locations._features)), []
    for side, table in enumerate((held_out.x, held_out.y)):
        kernel, points = locations._kernels[side], locations._points[side]
        assert isinstance(kernel, WarpedGaussian)
        schema = locations._schemas[side]
        labels, spans = schema.source_labels(table.side), schema.spans()
        sway = _sway(kernel, points, table.take(slice(SAMPLE_ROWS)))
        share = {}
        for index in np.argsort(-np.add.reduceat(sway, [span.start for span in spans]))[
            :MAX_EXAMINED
        ]:
            scale, features = kernel._parameters["scale"].copy(), list(locations._features)
            scale[spans[index]] = 0
            features[side] = kernel._replace(scale=scale)._at(points)
            share[labels[index]] = max(0.0, 1 - statistic(features) / whole) if whole else 0.0
        shares.append(dict(sorted(share.items(), key=lambda item: -item[1])))
    return shares[0], shares[1]


def _sway(kernel: WarpedGaussian, points: Floats, sample: Sample) -> Floats:
    """Return about how much each column varies the kernels' exponents."""
    used, sway = np.flatnonzero(kernel._parameters["scale"]), np.zeros(points.shape[1])
    kernel = kernel._on_columns(used)
    rows = kernel._warp(dense(sample[:, used]))
    offsets = ((kernel._warp(points[:, used]) - rows.mean(axis=0)) ** 2).mean(axis=0)
    sway[used] = rows.var(axis=0) * (rows.var(axis=0) + 2 * offsets)
    return sway
