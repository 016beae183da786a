"""Takes numeric columns z, within the strata of any labels, out of another column's features.

Only the product of the two sides' biases then remains (Shah and Peters, 2020), so the fit decides
whether the test is valid. A network finds the directions in which the column varies with z. The
features are then projected off its whole Jacobian, which removes the errors of its weights to
first order, and off a basis of z that all columns share.
"""

import itertools
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from fsic_fast._core._ranks import uniform_ranks
from fsic_fast._data._outliers import half_offsets
from fsic_fast._data._pair import golden_keys
from fsic_fast._data._strata import Strata
from fsic_fast._general._adjustment._doubts import suspicion
from fsic_fast._general._adjustment._effects import Effects
from fsic_fast._general._adjustment._interactions import Summary, TermSearch
from fsic_fast._general._adjustment._layout import GivenLayout
from fsic_fast._general._adjustment._network import STAGES, Network, Trainer
from fsic_fast._general._adjustment._projection import (
    MIN_FREEDOM,
    Chunk,
    EffectsChunk,
    Numbers,
    rank_cosines,
)
from fsic_fast._typing import Floats, Floats32, Indices

# The network is fitted on at most this many rows. Projections take that many at a time, which
# costs degrees of freedom but adds no bias.
FITTED_ROWS, CHUNK_ROWS = 5000, 12_000
# Each chunk fits a second large label anew, so it has this many rows for each level, up to that.
ROWS_PER_LEVEL, MAX_CHUNK_ROWS = 20, 200_000
# Labels may change the slopes of this many functions of the numbers, or of each number.
MAX_SLOPES = 24
# A chunk's basis takes a kilobyte a row, so they are kept for the next column only if so few.
MAX_KEPT_CHUNKS = 10
# The features may follow the fitted level in any smooth way, which these cosines of it take out.
COSINES_OF_FIT = 5
# Small strata stay whole in runs of this many rows.
RUN_ROWS = 256
# If the shared basis leaves a misfit with this z-score, the network is fitted.
ROUGH_MISFIT = 1.5
# Even the logarithm of 1e20 would pull a fit far off. Neighbours in a Cauchy tail are seldom
# further apart than this in their logarithms, but for the last two or three.
WIDEST_GAP = 1.0


# Maps a column's values, their residuals and their weights to features.
FeaturesOf: TypeAlias = Callable[[Floats, Floats, Floats32 | None], Floats32]


class Fitted(NamedTuple):
    """One column, or one label's indicator, with z taken out."""

    # The residuals have one variance, so the two do not quite add up to the column.
    residuals: Floats
    prediction: Floats
    features: Floats32
    # For each feature: how far its squares fall short by the fit's leverage, as a factor, and how
    # clearly it still follows its neighbours in z, as a z-score.
    leverage_factors: Floats
    lack_of_fit: Floats


def warped(values: Floats) -> Floats:
    """Standardise each column, with logarithms far out. Ranks would add a jitter that two sides
    share."""
    features = np.empty_like(values)
    for feature, own in zip(features, values, strict=True):
        offsets, usual = half_offsets(own)
        feature[:] = np.clip(offsets / 3, -usual, usual) / usual
        for sign in (-1, 1):
            tail = np.flatnonzero(sign * offsets > 3 * usual)
            feature[tail] += sign * _without_gaps(np.log(sign * offsets[tail] / 3) - np.log(usual))
        present = feature[own == own]
        feature[:] = (feature - present.mean()) / (present.std() or 1)
    return features


def _without_gaps(logarithms: Floats) -> Floats:
    """Narrow each gap between some positive values, and that from 0, to `WIDEST_GAP`."""
    distinct, places = np.unique(logarithms, return_inverse=True)
    return np.asarray(np.minimum(np.diff(distinct, prepend=0), WIDEST_GAP).cumsum()[places])


class Regression:
    """On rows that have no gaps."""

    def __init__(self, given: Numbers, layout: GivenLayout) -> None:
        codes = layout.strata if layout.strata.any() else None
        self._z, self._codes, n = given.z, codes, given.z.shape[1]
        self._given, self._weighted, self._layout = given._replace(weights=None), given, layout
        self._strata = None if codes is None else Strata(codes)
        # A chunk should hold whole levels of the largest label or id, and many rows for each of the
        # next one's.
        factors = sorted(
            [*(layout.labels or [layout.strata]), *filter(np.any, layout.ids)], key=np.max
        )
        if len(layout.ids) > 1:  # The last is all columns crossed.
            factors = [own for own in factors if own is not layout.ids[-1]]
        largest = Strata(factors[-1]) if factors[-1].any() else None
        n_needed = (
            min(ROWS_PER_LEVEL * int(factors[-2].max()), MAX_CHUNK_ROWS) if factors[1:] else 0
        )
        # Strata stay together. Within them, rows are dealt out in no relation to their order.
        order = np.arange(n)
        if n > FITTED_ROWS:
            order = np.argsort(golden_keys(0, n))
        if n > FITTED_ROWS and largest:
            # A large stratum is cut into runs, and the runs of all are shuffled.
            order = order[np.argsort(largest.codes[order], kind="stable")]
            places = np.arange(n) - largest.starts.repeat(largest.sizes)
            runs = np.cumsum(places % RUN_ROWS == 0)
            order = order[np.argsort(golden_keys(0, runs[-1] + 1)[runs], kind="stable")]
        n_first, step = max(FITTED_ROWS, n_needed), max(CHUNK_ROWS, n_needed)
        n_first = n if n < 1.5 * n_first else n_first
        rest = np.array_split(order[n_first:], -((n_first - n) // step)) if n > n_first else []
        self._rows = [order[:n_first], *rest]
        n_kept = len(self._rows) if len(self._rows) <= MAX_KEPT_CHUNKS else 1
        self._chunks = [Chunk(self._given, codes, rows) for rows in self._rows[:n_kept]]
        self._fitted = self._rows[0][: 3 * FITTED_ROWS // 2]

    @cached_property
    def _search(self) -> TermSearch:
        layout, z = self._layout, self._z.astype(float)
        labels = layout.labels or [layout.strata][: bool(self._strata)]
        numbers = np.vstack([z, z * z - 1, np.tanh(2 * z) - 0.73 * z])[: max(len(z), MAX_SLOPES)]
        return TermSearch(labels, np.ones(z.shape[1]), layout.ids, list(numbers))

    def _effects(self, values: Floats) -> Effects | None:
        """Return None if the strata hold all that the column needs."""
        if not (self._layout.labels or self._layout.ids):
            return None
        summary, additive = (
            Summary(values[None], np.array([values @ values])),
            self._search.additive,
        )
        effects = self._search.with_ids(additive, summary)
        if self._layout.ids:
            # An id may also show in the spread alone.
            sizes = uniform_ranks(np.abs(values[None] - effects.fitted(values[None]))) - 0.5
            effects = self._search.with_ids(effects, Summary(sizes, np.square(sizes).sum(axis=1)))
        if effects is additive and not self._layout.labels:
            return None
        return self._search.with_crossings(effects, summary)

    def _inputs(self, values: Floats, effects: Effects | None = None) -> Floats32:
        strata, features = self._strata, [np.ones((1, len(values)), np.float32), self._z]
        if effects:
            means = effects.fitted(values[None], self._search.n_numbers)[0]
        elif strata:
            # Each stratum's intercept in a rough additive fit.
            rough = np.vstack([self._z, self._z**2, np.tanh(2 * self._z)]).astype(float)
            slopes = np.linalg.lstsq(
                strata.less_means(rough).T, strata.less_means(values), rcond=1e-6
            )[0]
            means = strata.means(values - slopes @ rough)[strata.codes]
        if effects or strata:
            means -= means.mean()
            features.append((means / (means.std() or 1))[None])
        return np.vstack(features, dtype=np.float32)

    def _trainer(self, inputs: Floats32) -> Trainer:
        codes = self._codes
        return Trainer(
            inputs[:, self._fitted], None if codes is None else Strata(codes[self._fitted])
        )

    @cached_property
    def _shared(self) -> tuple[Floats32, Trainer]:
        inputs = self._inputs(self._z[0])
        return inputs, self._trainer(inputs)

    def _networks(
        self, values: Floats, inputs: Floats32, trainer: Trainer, first: Chunk
    ) -> tuple[Network, Network, bool]:
        """Fit the level and the spread. Also tell whether the first may have missed something.

        The shared basis follows what is smooth and additive, so a network is linear unless that
        basis leaves structure.
        """
        fitted, head = values[first.rows].astype(np.float32), slice(len(self._fitted))
        shared = first.projection(None, None)
        errors = shared.less_fit(fitted[None])
        is_rough = first.lack_of_fit(errors, shared)[0] > ROUGH_MISFIT or trainer.finds_something(
            errors[0, head]
        )
        level, is_unsure = trainer.fit(fitted[head], len(STAGES) if is_rough else 0)
        if is_rough:
            fit = level.outputs @ level.terms(inputs[:, first.rows])[1]
            errors = shared.less_fit((fitted - fit)[None])
        sizes = np.abs(2 * uniform_ranks(errors) - 1).astype(np.float32)
        has_spread = trainer.finds_something(shared.less_fit(sizes)[0, head])
        return level, trainer.fit(sizes[0, head], 1 if has_spread else 0)[0], is_unsure

    def _chunks_of(self, effects: Effects | None, index: Floats32) -> Iterator[Chunk]:
        for number, rows in enumerate(self._rows):
            if effects:
                yield EffectsChunk(self._given, effects.terms, index, rows)
            elif number < len(self._chunks):
                yield self._chunks[number]
            else:
                yield Chunk(self._given, self._codes, rows)

    def _weighted_chunk(
        self, effects: Effects | None, index: Floats32, rows: Indices
    ) -> Chunk | None:
        if self._weighted.weights is None:
            return None
        if effects:
            return EffectsChunk(self._weighted, effects.terms, index, rows)
        return Chunk(self._weighted, self._codes, rows)

    def adjust(self, values: Floats, features_of: FeaturesOf) -> Fitted:
        """`values` are standardised. Weights enter only the last projection, of the features.

        A weighted residual is small in a heavy row, and both sides would share that mark.
        """
        effects = self._effects(values)
        has_intercepts = self._strata is not None and not effects
        if has_intercepts or effects:
            inputs = self._inputs(values, effects)
            trainer = self._trainer(inputs)
        else:
            inputs, trainer = self._shared
        chunks = self._chunks_of(effects, inputs[-1])
        first = next(chunks)
        level, spread, is_unsure = self._networks(values, inputs, trainer, first)
        whole = np.empty((0, len(values)), np.float32)
        prediction = np.empty(len(values), np.float32)
        fourths = with_leverage = np.zeros(())
        for chunk in itertools.chain([first], chunks):
            rows = chunk.rows
            own = inputs[:, rows]
            # An intercept is a weight too, and its error is removed in the same way.
            slopes = (
                level.slopes_by_last_input(own) if has_intercepts and level.n_products else None
            )
            projection = chunk.projection(basis := _own_basis(level, spread, own), slopes)
            residuals = projection.less_fit(values[None, rows].astype(np.float32))
            prediction[rows] = values[rows] - residuals[0]
            # At one variance, so that the leverage, which both sides share, leaves no mark.
            residuals /= np.sqrt(np.maximum(1 - projection.leverages, MIN_FREEDOM))
            weighted = self._weighted_chunk(effects, inputs[-1], rows)
            features = features_of(values[rows], residuals[0], (weighted or chunk).weights)
            if chunk.is_cramped.any():
                # There only the residual itself surely has the mean 0, and no function of it.
                features[:, chunk.is_cramped] = 0
                plain = projection.less_fit(values[None, rows].astype(np.float32))[0]
                features[0] += chunk.is_cramped * plain / (plain.std() + 1e-20)
            checked = projection.less_fit(features)
            last = weighted.projection(basis, slopes) if weighted else projection
            features = last.less_fit(features) if weighted else checked
            whole = whole if len(whole) else np.empty((1 + len(features), len(values)), np.float32)
            whole[0, rows], whole[1:, rows] = residuals[0], features
            powers = np.square(np.square(last.chunk.scaled(features))) + 1e-20
            fourths = fourths + powers.sum(axis=1)
            with_leverage = with_leverage + powers @ (
                1 / np.maximum(1 - last.leverages, MIN_FREEDOM)
            )
            if chunk is first:
                lack_of_fit = chunk.lack_of_fit(checked, projection)
                lack_of_fit = np.maximum(lack_of_fit, chunk.slope_misfit(residuals[0]))
                curvature = chunk.curvature(values[rows], residuals[0])
                lack_of_fit += suspicion(len(values), curvature, is_unsure=is_unsure)
        return Fitted(whole[0], prediction, whole[1:], with_leverage / fourths, lack_of_fit)


def _own_basis(level: Network, spread: Network, inputs: Floats32) -> Floats32:
    """The Jacobian, the spread's terms, and cosines of the fit, which the shape may follow."""
    units, terms = level.terms(inputs)
    jacobian = level.jacobian(inputs, units, terms)[len(inputs) :]
    cosines = rank_cosines(uniform_ranks((level.outputs @ terms)[None]), COSINES_OF_FIT)[:, 0]
    return np.vstack([jacobian, spread.terms(inputs)[1][len(inputs) :], cosines])
