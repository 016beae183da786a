"""Takes numeric columns z, within the strata of any labels, out of another column's features.

Only the product of the two sides' biases then remains (Shah and Peters, 2020), so the fit decides
whether the test is valid. A network finds the directions in which the column varies with z. The
features are then projected off its whole Jacobian, which removes the errors of its weights to
first order, and off a basis of z that all columns share.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fsic_fast._core._ranks import uniform_ranks
from fsic_fast._data._outliers import half_offsets
from fsic_fast._data._pair import golden_keys
from fsic_fast._data._strata import Strata
from fsic_fast._general._adjustment._network import STAGES, Network, Trainer
from fsic_fast._general._adjustment._projection import MIN_FREEDOM, Chunk, rank_cosines
from fsic_fast._typing import Floats, Floats32, Indices

# The network is fitted on at most this many rows. Projections take that many at a time, which
# costs degrees of freedom but adds no bias.
FITTED_ROWS, CHUNK_ROWS = 5000, 12_000
# A chunk's basis takes a kilobyte a row, so they are kept for the next column only if so few.
MAX_KEPT_CHUNKS = 10
# The features may follow the fitted level in any smooth way, which these cosines of it take out.
COSINES_OF_FIT = 5
# Small strata stay whole in runs of this many rows.
RUN_ROWS = 256
# If the shared basis leaves a misfit with this z-score, the network is fitted.
ROUGH_MISFIT = 1.5
# Added to the z-scores of a network that may have missed something, as neighbours show little in
# many columns.
UNSURE_MISFIT = 1.8
# Taken off the z-score of a second check, so that the two together seldom raise a false alarm.
SECOND_LOOK = 0.5
# Even the logarithm of 1e20 would pull a fit far off. Neighbours in a Cauchy tail are seldom
# further apart than this in their logarithms, but for the last two or three.
WIDEST_GAP = 1.0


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
    """On z, of shape (columns, rows), which is warped and has no gaps."""

    def __init__(self, z: Floats, codes: Indices | None) -> None:
        self._z, self._codes, n = z.astype(np.float32), codes, z.shape[1]
        self._strata = None if codes is None else Strata(codes)
        # Strata stay together. Within them, rows are dealt out in no relation to their order.
        order = np.arange(n)
        if n > FITTED_ROWS:
            order = np.argsort(golden_keys(0, n))
        if n > FITTED_ROWS and self._strata:
            # A large stratum is cut into runs, and the runs of all are shuffled.
            order = order[np.argsort(self._strata.codes[order], kind="stable")]
            places = np.arange(n) - self._strata.starts.repeat(self._strata.sizes)
            runs = np.cumsum(places % RUN_ROWS == 0)
            order = order[np.argsort(golden_keys(0, runs[-1] + 1)[runs], kind="stable")]
        n_first = n if n < 1.5 * FITTED_ROWS else FITTED_ROWS
        rest = (
            np.array_split(order[n_first:], -((n_first - n) // CHUNK_ROWS)) if n > n_first else []
        )
        self._rows = [order[:n_first], *rest]
        n_kept = len(self._rows) if len(self._rows) <= MAX_KEPT_CHUNKS else 1
        self._chunks = [Chunk(self._z, codes, rows) for rows in self._rows[:n_kept]]
        self._fitted = self._chunks[0].rows

    def _inputs(self, values: Floats) -> Floats32:
        strata, features = self._strata, [np.ones((1, len(values)), np.float32), self._z]
        if strata:
            # Each stratum's intercept in a rough additive fit.
            rough = np.vstack([self._z, self._z**2, np.tanh(2 * self._z)]).astype(float)
            slopes = np.linalg.lstsq(
                strata.less_means(rough).T, strata.less_means(values), rcond=1e-6
            )[0]
            means = strata.means(values - slopes @ rough)[strata.codes]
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
        self, values: Floats, inputs: Floats32, trainer: Trainer
    ) -> tuple[Network, Network, bool]:
        """Fit the level and the spread. Also tell whether the first may have missed something.

        The shared basis follows what is smooth and additive, so a network is linear unless that
        basis leaves structure.
        """
        first, fitted = self._chunks[0], values[self._fitted].astype(np.float32)
        shared = first.projection(None, None)
        errors = shared.less_fit(fitted[None])
        is_rough = first.lack_of_fit(errors, shared)[0] > ROUGH_MISFIT or trainer.finds_something(
            errors[0]
        )
        level, is_unsure = trainer.fit(fitted, len(STAGES) if is_rough else 0)
        if is_rough:
            fit = level.outputs @ level.terms(inputs[:, self._fitted])[1]
            errors = shared.less_fit((fitted - fit)[None])
        sizes = np.abs(2 * uniform_ranks(errors) - 1).astype(np.float32)
        has_spread = trainer.finds_something(shared.less_fit(sizes)[0])
        return level, trainer.fit(sizes[0], 1 if has_spread else 0)[0], is_unsure

    def adjust(self, values: Floats, features_of: Callable[[Floats, Floats], Floats32]) -> Fitted:
        """`values` are standardised. `features_of` maps them and their residuals to features."""
        has_intercepts = self._strata is not None
        if has_intercepts:
            inputs = self._inputs(values)
            trainer = self._trainer(inputs)
        else:
            inputs, trainer = self._shared
        level, spread, is_unsure = self._networks(values, inputs, trainer)
        whole = np.empty((0, len(values)), np.float32)
        prediction = np.empty(len(values), np.float32)
        fourths = with_leverage = np.zeros(())
        for number, rows in enumerate(self._rows):
            chunk = (
                self._chunks[number]
                if number < len(self._chunks)
                else Chunk(self._z, self._codes, rows)
            )
            own = inputs[:, rows]
            # An intercept is a weight too, and its error is removed in the same way.
            slopes = (
                level.slopes_by_last_input(own) if has_intercepts and level.n_products else None
            )
            projection = chunk.projection(_own_basis(level, spread, own), slopes)
            residuals = projection.less_fit(values[None, rows].astype(np.float32))
            prediction[rows] = values[rows] - residuals[0]
            # At one variance, so that the leverage, which both sides share, leaves no mark.
            residuals /= np.sqrt(np.maximum(1 - projection.leverages, MIN_FREEDOM))
            features = features_of(values[rows], residuals[0])
            if chunk.is_cramped.any():
                # There only the residual itself surely has the mean 0, and no function of it.
                features[:, chunk.is_cramped] = 0
                plain = projection.less_fit(values[None, rows].astype(np.float32))[0]
                features[0] += chunk.is_cramped * plain / (plain.std() + 1e-20)
            features = projection.less_fit(features)
            whole = whole if len(whole) else np.empty((1 + len(features), len(values)), np.float32)
            whole[0, rows], whole[1:, rows] = residuals[0], features
            powers = np.square(np.square(features)) + 1e-20
            fourths = fourths + powers.sum(axis=1)
            with_leverage = with_leverage + powers @ (
                1 / np.maximum(1 - projection.leverages, MIN_FREEDOM)
            )
            if chunk is self._chunks[0]:
                lack_of_fit = chunk.lack_of_fit(features, projection) + UNSURE_MISFIT * is_unsure
                lack_of_fit = np.maximum(
                    lack_of_fit, chunk.slope_misfit(residuals[0]) - SECOND_LOOK
                )
        return Fitted(whole[0], prediction, whole[1:], with_leverage / fourths, lack_of_fit)


def _own_basis(level: Network, spread: Network, inputs: Floats32) -> Floats32:
    """The Jacobian, the spread's terms, and cosines of the fit, which the shape may follow."""
    units, terms = level.terms(inputs)
    jacobian = level.jacobian(inputs, units, terms)[len(inputs) :]
    cosines = rank_cosines(uniform_ranks((level.outputs @ terms)[None]), COSINES_OF_FIT)[:, 0]
    return np.vstack([jacobian, spread.terms(inputs)[1][len(inputs) :], cosines])
