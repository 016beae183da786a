"""A small network that fits the mean of one column given a few others.

It is a linear term, units tanh(w·z + b), and products of two units, which give it corners. It
grows in stages while that helps. Arrays have a row for each input or unit, in single precision.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fsic_fast._data._strata import Strata
from fsic_fast._typing import Floats, Floats32

# New units are the best of this many random ones, and of that many products of two.
N_CANDIDATES, N_CANDIDATE_PRODUCTS = 144, 144
# The best of them has about z² = 10 by chance. With none above this, there is nothing to fit.
MIN_CANDIDATE_Z2 = 12
# The number of products in each stage. There are twice as many single units.
STAGES = (2, 4, 8, 16)
# In more inputs than this, no number of rows is likely to show all of a curved function.
MANY_INPUTS = 7
# More parameters would take the rows' freedom, and a step's time grows with their square.
ROWS_PER_PARAMETER, MAX_PARAMETERS = 4, 520
# Levenberg-Marquardt stops after this many steps in a stage, or at one that gains less than
# that many times the residual variance for each parameter.
MAX_STEPS, MIN_STEP_GAIN = 6, 0.1
# Noise alone lets each new parameter gain about 1.5. A stage that gains more is not the last.
MIN_STAGE_GAIN = 2.0
# A unit with a weight this large may be on its way to a jump. Without a try at a steeper one, a
# shared staircase has a size higher by about 0.05.
STEEP_WEIGHT = 6
# These keep the steps' equations definite in single precision.
FIRST_DAMPING, OUTPUT_RIDGE = 0.03, 1e-5


@dataclass(frozen=True)
class Network:
    """Each row of `weights` is a unit. The last 2·`n_products` are the factors of the products."""

    weights: Floats32
    n_products: int
    # Of the inputs, the single units and the products.
    outputs: Floats32

    def terms(self, inputs: Floats32) -> tuple[Floats32, Floats32]:
        """Return the units, and the terms that `outputs` weighs. The first input is 1."""
        units = np.tanh(self.weights @ inputs)
        singles, left, right = self._split(units)
        return units, np.vstack([inputs, singles, left * right])

    def _split(self, units: Floats32) -> tuple[Floats32, Floats32, Floats32]:
        first, second = len(units) - 2 * self.n_products, len(units) - self.n_products
        return units[:first], units[first:second], units[second:]

    def _slopes(self, units: Floats32) -> Floats32:
        """Return the derivative of the fit by each unit's argument."""
        slopes, (_, left, right) = 1 - units * units, self._split(units)
        outputs = self.outputs[self.weights.shape[1] :, None]
        of_singles, of_left, of_right = self._split(slopes)
        of_singles *= outputs[: len(of_singles)]
        of_left *= outputs[len(of_singles) :] * right
        of_right *= outputs[len(of_singles) :] * left
        return slopes

    def slopes_by_last_input(self, inputs: Floats32) -> Floats32:
        return np.asarray(self.weights[:, -1] @ self._slopes(self.terms(inputs)[0]))

    def jacobian(self, inputs: Floats32, units: Floats32, terms: Floats32) -> Floats32:
        """Return the derivatives of the fit by `outputs`, and then by `weights`."""
        slopes = self._slopes(units)
        regressors = np.empty((len(terms) + self.weights.size, inputs.shape[1]), np.float32)
        regressors[: len(terms)] = terms
        np.multiply(
            slopes[:, None], inputs, out=regressors[len(terms) :].reshape(-1, *inputs.shape)
        )
        return regressors


class _State(NamedTuple):
    network: Network
    units: Floats32
    terms: Floats32
    residuals: Floats32
    error: float


class Trainer:
    """Fits networks on fixed inputs. With `strata`, each stratum has its own intercept."""

    def __init__(self, inputs: Floats32, strata: Strata | None) -> None:
        self._inputs, self._strata = inputs, strata
        self._n_free = inputs.shape[1] - (len(strata.sizes) if strata else 1)
        # The seed is fixed, so that a test gives one answer.
        rng, (width, n) = np.random.default_rng(0), inputs[1:].shape
        # A third are steps along one input, a third cross two inputs, and a third all of them.
        directions = rng.standard_normal((N_CANDIDATES, width))
        places = rng.random(directions.shape).argsort(axis=1)
        n_used = np.repeat([1, 2, width], N_CANDIDATES // 3)[:, None]
        directions *= places < n_used
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        directions *= np.where(n_used == 1, rng.choice([1, 4], (N_CANDIDATES, 1)), 1.3)
        # Each crosses zero within the bulk of the rows.
        offsets = rng.uniform(-1.3, 1.3, N_CANDIDATES) * np.linalg.norm(directions, axis=1)
        self._weights = np.column_stack([offsets, directions]).astype(np.float32)
        self._factors = rng.integers(N_CANDIDATES // 3, size=(2, N_CANDIDATE_PRODUCTS))
        self._factors[:, ::4] = rng.integers(N_CANDIDATES, size=self._factors[:, ::4].shape)
        regressors = np.empty((N_CANDIDATES + N_CANDIDATE_PRODUCTS, n), np.float32)
        units = np.matmul(self._weights, inputs, out=regressors[:N_CANDIDATES])
        np.tanh(units, out=units)
        for regressor, left, right in zip(
            regressors[N_CANDIDATES:], *self._factors.tolist(), strict=True
        ):
            np.multiply(units[left], units[right], out=regressor)
        # The residuals have no linear part, so a candidate counts by what it has beyond one.
        self._candidates, self._linear = self._within(regressors), self._within(inputs)
        products = self._linear @ self._candidates.T
        self._linear_parts = _solve(self._linear @ self._linear.T, products, OUTPUT_RIDGE * n)
        squares = np.einsum("ij,ij->i", self._candidates, self._candidates)
        self._lengths = np.sqrt(
            np.abs(squares - (self._linear_parts * products).sum(axis=0)) + 1e-3 * n
        )

    def _within(self, regressors: Floats32) -> Floats32:
        return (
            np.asarray(self._strata.less_means(regressors), np.float32)
            if self._strata
            else regressors
        )

    def finds_something(self, residuals: Floats) -> bool:
        """Tell whether some candidate follows residuals that have no linear part."""
        own = self._within(np.asarray(residuals, np.float32))
        own = (
            own
            - _solve(self._linear @ self._linear.T, self._linear @ own, OUTPUT_RIDGE * len(own))
            @ self._linear
        )
        best = np.square(self._candidates @ own / self._lengths).max()
        return bool(best * self._n_free > MIN_CANDIDATE_Z2 * (own @ own))

    def fit(self, target: Floats, n_stages: int) -> tuple[Network, bool]:
        """Return the network, and whether it may well have missed something.

        It may if it still gained when it could grow no more, gained in several stages, or found
        curves in many columns.
        """
        width, response = len(self._inputs), self._within(np.asarray(target, np.float32))
        state, is_gaining = self._state(np.empty((0, width), np.float32), 0, response), n_stages > 0
        n_gains = 0
        room = min(self._n_free / ROWS_PER_PARAMETER, MAX_PARAMETERS)
        for wanted in STAGES[:n_stages]:
            # A product and two single units have this many parameters.
            n_products = min(wanted, int((room - width) / (4 * width + 3)))
            n_new = n_products - state.network.n_products
            if n_new < 1:
                break
            before = state.error
            state = self._descend(self._grown(state, n_new, response), response)
            gain = (before - state.error) / self._variance(state)
            is_gaining = gain > MIN_STAGE_GAIN * n_new * (4 * width + 3)
            n_gains += is_gaining
            if not is_gaining:
                break
        return state.network, is_gaining or n_gains > (width <= MANY_INPUTS)

    def _variance(self, state: _State) -> float:
        n_parameters = state.network.weights.size + len(state.terms)
        return state.error / max(self._n_free - n_parameters, 1) + 1e-30

    def _state(self, weights: Floats32, n_products: int, response: Floats32) -> _State:
        """Solve for the outputs at these weights."""
        units, terms = Network(weights, n_products, np.empty(0, np.float32)).terms(self._inputs)
        regressors = self._within(terms)
        outputs = _solve(
            regressors @ regressors.T, regressors @ response, OUTPUT_RIDGE * len(response)
        )
        residuals = response - outputs @ regressors
        network = Network(weights, n_products, outputs)
        return _State(network, units, terms, residuals, float(residuals @ residuals))

    def _grown(self, state: _State, n_new: int, response: Floats32) -> _State:
        """Add candidates by matching pursuit: a product, two single units, and so on."""
        residuals, singles, products = state.residuals.copy(), list[int](), list[int]()
        for turn in range(3 * n_new):
            first, chosen = (0, singles) if turn % 3 else (N_CANDIDATES, products)
            pool = slice(first, N_CANDIDATES if turn % 3 else None)
            scores = self._candidates[pool] @ residuals / self._lengths[pool]
            scores[chosen] = 0
            chosen.append(int(np.abs(scores).argmax()))
            best = first + chosen[-1]
            regressor = self._candidates[best] - self._linear_parts[:, best] @ self._linear
            residuals -= scores[chosen[-1]] / self._lengths[best] * regressor
        old, new = (
            state.network._split(state.network.weights),
            (singles, *self._factors[:, products]),
        )
        weights = np.vstack(
            [
                part
                for own, added in zip(old, new, strict=True)
                for part in (own, self._weights[added])
            ]
        )
        return self._state(weights, state.network.n_products + n_new, response)

    def _descend(self, state: _State, response: Floats32) -> _State:
        """Take Levenberg-Marquardt steps in the weights, and solve for the outputs after each."""
        damping, n_outputs = FIRST_DAMPING, len(state.terms)
        for _ in range(MAX_STEPS):
            network = state.network
            regressors = self._within(network.jacobian(self._inputs, state.units, state.terms))
            gram, gradient = regressors @ regressors.T, regressors @ state.residuals
            # Damping in proportion to each diagonal entry lets a sharp step grow sharper fast.
            scales = gram.diagonal() + 0.02 * gram.diagonal()[n_outputs:].mean()
            scales[:n_outputs] = 0
            for _ in range(3):
                step = _solve(gram, gradient, damping * scales + OUTPUT_RIDGE * len(response))
                moved = network.weights + step[n_outputs:].reshape(network.weights.shape)
                trial = self._state(moved, network.n_products, response)
                if trial.error < state.error:
                    break
                damping *= 6
            else:
                break
            trial = self._sharpened(trial, response)
            gain, state, damping = state.error - trial.error, trial, damping / 4
            if gain < MIN_STEP_GAIN * len(regressors) * self._variance(state):
                break
        return state

    def _sharpened(self, state: _State, response: Floats32) -> _State:
        """Try the steep units steeper still. Towards a jump, the steps above only creep."""
        weights = state.network.weights
        is_steep = np.abs(weights[:, 1:]).max(axis=1, keepdims=True) > STEEP_WEIGHT
        if not is_steep.any():
            return state
        trial = self._state(
            np.where(is_steep, 2 * weights, weights), state.network.n_products, response
        )
        return trial if trial.error < state.error else state


def _solve(gram: Floats32, right: Floats32, ridge: Floats | float) -> Floats32:
    """Solve (gram + diag(ridge))·x = right. Rounding can leave that indefinite; then x is 0."""
    from scipy.linalg import lapack  # slow to import

    matrix = gram.astype(float)
    matrix.flat[:: len(matrix) + 1] += ridge
    _, solution, fault = lapack.dposv(matrix.T, right, overwrite_a=True)
    is_sound = not fault and math.isfinite(solution.sum())
    return np.asarray(solution, np.float32) if is_sound else np.zeros_like(right)
