"""Runs the plain NumPy pipeline, and shows its parts."""

import numpy as np

from fsic_fast._general._blocks import constant
from fsic_fast._general._design import Design, DesignOptions
from fsic_fast._general._features._one_column import column_features
from fsic_fast._general._features._sets import FeatureSet, new_groups
from fsic_fast._general._pipeline import Selection, Spectra, Step, part_of
from fsic_fast._general._side import Columns, SideFeatures
from fsic_fast._general._sums._counts import CountPlan
from fsic_fast._general._sums._plain import Moments


def first_part(x, y, given=None, rows=None):
    """Return the cells of the levels' smooth features, for arrays of shape (columns, rows)."""
    n = np.shape(x)[-1]
    design = Design.of(DesignOptions.of(given, rows, n, "raise") or DesignOptions(n))
    step, spectra = Step(Selection.LEVELS, Selection.LEVELS, 1), []
    for values in map(np.atleast_2d, (x, y)):
        side = SideFeatures(
            Columns(constant(values), np.zeros(len(values), bool)), design, together=True
        )
        spectra.append(Spectra(side, design).of(step.x))
    return part_of(step, *spectra, design)


def grid_features(plan, pair):
    """Return each side's features of the whole grid, row by row."""
    if not isinstance(plan, CountPlan):
        return plan.features(pair, slice(None))
    found = []
    for bins, table in zip(plan.bins, (pair.x, pair.y), strict=True):
        values = column_features(bins.counts[0], pair.n_samples, is_label=False)[0]
        found.append(values[:, bins.find(pair, table, slice(None))[0]])
    return found


def cells_of_groups(features, groups):
    """Run the pipeline on some chosen groups of each side's features."""
    design, spectra = Design.of(DesignOptions(features[0].shape[1])), []
    for own, (table, chosen) in zip(features, groups, strict=True):
        starts, stops = table.starts[chosen], table.stops[chosen]
        values = np.vstack([own[start:stop] for start, stop in zip(starts, stops, strict=True)])
        values = constant((values - values.mean(axis=1, keepdims=True)).astype(np.float32))
        listed = new_groups(len(chosen), size=stops - starts, n_values=table.n_values[chosen])
        moments = Moments(FeatureSet(design.blocks, values, listed, 1, None))
        spectra.append(design.model.spectrum(moments))
    return part_of(Step(Selection.LEVELS, Selection.LEVELS, 1), *spectra, design)


def features_of(side):
    return side.features.blocks.first(side.features.values).astype(float)
