"""Runs the plain NumPy pipeline, and shows its parts."""

import numpy as np

from fsic_fast._general._blocks import constant
from fsic_fast._general._design import Design, DesignOptions
from fsic_fast._general._pipeline import Selection, Spectra, Step, part_of
from fsic_fast._general._side import Columns, SideFeatures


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


def features_of(side):
    return side.features.blocks.first(side.features.values).astype(float)
