"""The coarse features that the columns of one side have together."""

from dataclasses import replace

import numpy as np

from fsic_fast._general._blocks import Block, PerBlock
from fsic_fast._general._features._groups import Kind
from fsic_fast._general._features._sets import FeatureSet, new_groups
from fsic_fast._general._features._weights import kind_weights
from fsic_fast._typing import Floats, Floats32, Indices

# The null of a group costs its size squared in each band, so more scores give way to their
# leading principal components.
MAX_SCORES = 32
# The products of two columns take at most this many values: all pairs of 100 columns in 2,000 rows.
PRODUCT_VALUES, MIN_PRODUCTS = 10**7, 28


def as_one_variable(own: FeatureSet) -> FeatureSet:
    """Let the columns share one weight, and add the group of all their scores."""
    blocks, leading = own.blocks, own.select(own.leading)
    projection = None
    if leading.sizes.sum() > MAX_SCORES:
        gram = blocks.sum(lambda block: (scores := leading.values(block)) @ scores.T)
        projection = np.linalg.eigh(gram.astype(float))[1][:, -MAX_SCORES:].T.astype(np.float32)

    def values(block: Block) -> Floats32:
        scores = leading.values(block)
        return np.vstack([own.values(block), scores if projection is None else projection @ scores])

    scores = new_groups(
        1,
        size=min(leading.sizes.sum(), MAX_SCORES),
        kind=Kind.SCORES,
        weight=kind_weights(blocks.n_rows, is_coarse=True)[Kind.SCORES]
        * own.groups["weight"].sum(),
        leverage_factor=leading.groups["leverage_factor"].mean(),
        lack_of_fit=leading.groups["lack_of_fit"].max(),
    )
    groups = np.concatenate([own.groups, scores])
    groups["variable"] = 0
    groups["weight"] /= groups["weight"].sum() or 1
    return replace(sharing_rows(own), values=blocks.keep(values), groups=groups)


def sharing_rows(own: FeatureSet) -> FeatureSet:
    """Make one variable, which has the rows of any column."""
    of_columns = own.present
    present = of_columns and own.blocks.keep(lambda b: of_columns(b).max(axis=0, keepdims=True))
    repeats = None if own.repeats is None else own.repeats.max(axis=0, keepdims=True)
    return replace(own, n_variables=1, present=present, repeats=repeats)


def products(scores: PerBlock, sample: Floats, n: int) -> tuple[PerBlock, Indices]:
    """Return the products of two columns' scores, and their factors.

    Beyond the budget, each column keeps as many partners as any other. The columns take their
    turns by a hash of their `sample`, so that their order cannot matter.
    """
    keys = np.nan_to_num(sample) @ np.random.default_rng(0).random(sample.shape[1])
    left, right = np.triu_indices(len(sample), 1)
    turns = np.minimum(right - left, len(sample) - (right - left))
    chosen = np.argsort(turns, kind="stable")[: max(PRODUCT_VALUES // n, MIN_PRODUCTS)]
    factors = np.argsort(keys)[np.column_stack([left[chosen], right[chosen]])]

    def values(block: Block) -> Floats32:
        own = scores(block)
        found = own[factors[:, 0]]
        found *= own[factors[:, 1]]
        return found

    return values, factors
