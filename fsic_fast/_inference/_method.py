"""The choice among an asymptotic tail, permutations and a conservative one, for every test."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import numpy as np

from fsic_fast._data._options import check_count, check_rng, shared_rng
from fsic_fast._data._warnings import warn
from fsic_fast._inference._null import Null
from fsic_fast._inference._permutation import Permutations
from fsic_fast._inference._statistic import Permuter
from fsic_fast._typing import Seed
from fsic_fast.exceptions import ConstantInputWarning

if TYPE_CHECKING:
    from scipy.stats import PermutationMethod

Method: TypeAlias = "Literal['asymptotic'] | PermutationMethod | None"

# One budget decides how often any test permutes by default. Cheap permutations go on past
# the usual count, until they have cost the first `Permuter.work` below (10 ms). Dear ones stop
# short of it, at the second (0.2 s). Fewer than the fewest would resolve too little.
MIN_PERMUTATIONS, USUAL_PERMUTATIONS, MAX_PERMUTATIONS = 199, 999, 9999
NEGLIGIBLE_WORK, MAX_WORK = 2e7, 5e8
# The default keeps to this much memory, so that memory does not grow with the rows.
DEFAULT_PERMUTATION_BYTES = 2**23
# Stopping after this many values reach the observed one leaves p a relative error of 1/√20.
ENOUGH_EXCEEDANCES = 20
# A test that is asked for permutations holds its features in memory, up to this.
MAX_PERMUTATION_BYTES = 2**31
# 10! orders take seconds.
MAX_ENUMERATED_ROWS = 10


class PValue(NamedTuple):
    value: float
    log: float
    method: str

    @classmethod
    def from_log(cls, log: float, method: str) -> "PValue":
        return cls(math.exp(log), log, method)


@dataclass(slots=True)
class PValueMethod:
    """The user's `method`, checked."""

    method: Literal["asymptotic"] | Permutations | None
    # For all other draws of the call, such as locations. Without one, the method's seed serves.
    rng: Seed

    @classmethod
    def of(cls, method: Method, rng: Seed) -> "PValueMethod":
        rng = shared_rng(rng)
        if method is None or (isinstance(method, str) and method == "asymptotic"):
            return cls(method, rng)
        # Whoever holds a PermutationMethod has imported scipy.stats; we need not.
        stats = sys.modules.get("scipy.stats")
        if not (stats and isinstance(method, stats.PermutationMethod)):
            raise ValueError(
                f"method must be None, 'asymptotic' or a scipy.stats.PermutationMethod(); "
                f"got {method!r}"
            )
        count = method.n_resamples
        if count != math.inf:
            # SciPy takes a whole float, such as 1e4.
            is_whole = isinstance(count, float | np.floating) and count.is_integer()
            count = check_count("n_resamples", int(count) if is_whole else count, 1)
        # SciPy keeps the seed under one name or the other, by version and by keyword.
        seeds = (getattr(method, "rng", None), getattr(method, "random_state", None), rng)
        seed = next((seed for seed in seeds if seed is not None), None)
        # With no seed, SciPy draws from NumPy's global generator, which np.random.seed sets.
        if seed is None or seed is np.random or isinstance(seed, np.random.RandomState):
            seed = (seed or np.random).randint(2**31, size=4, dtype=np.int64).tolist()
        generator = check_rng(seed)
        return cls(Permutations(count, generator), rng or generator)

    @property
    def permutes(self) -> bool:
        """Whether the user asked for permutations, and so vouches for the rows."""
        return isinstance(self.method, Permutations)

    def pvalue(self, null: Null[Any], n_threads: int) -> PValue:
        n, constant = null.statistic.n_samples, null.statistic.constant_sides
        if constant:
            warn_if_constant(constant)
            return PValue(1.0, 0.0, "constant")
        if isinstance(self.method, Permutations):
            return _permute(self.method, _feasible(self.method, null.permuter(), n), n, n_threads)
        if self.method == "asymptotic" or null.is_asymptotic():
            return PValue.from_log(null.asymptotic_tail(), "asymptotic")

        bound, permuter = null.conservative_tail(), null.permuter()
        tail = (
            PValue.from_log(null.asymptotic_tail(), "asymptotic")
            if bound is None
            else PValue.from_log(bound, "conservative")
        )
        count = _affordable_count(permuter) if permuter else 0
        # Permutations cannot show a p-value below 1/(count + 1).
        if not permuter or count < MIN_PERMUTATIONS or tail.value < 1 / (count + 1):
            return tail
        permutations = Permutations(count, check_rng(self.rng), ENOUGH_EXCEEDANCES)
        return _permute(permutations, permuter, n, n_threads)


def warn_if_constant(sides: Sequence[str]) -> None:
    warn(
        f"there is nothing to test, so p = 1: {' and '.join(sides)} "
        f"{'is' if len(sides) == 1 else 'are'} constant in the tested rows, "
        "as far as the test's features can tell",
        ConstantInputWarning,
    )


def _affordable_count(permuter: Permuter) -> int:
    if permuter.n_bytes > DEFAULT_PERMUTATION_BYTES:
        return 0
    wanted = max(USUAL_PERMUTATIONS, NEGLIGIBLE_WORK / permuter.work)
    return int(min(wanted, MAX_PERMUTATIONS, MAX_WORK / permuter.work))


def _feasible(permutations: Permutations, permuter: Permuter | None, n: int) -> Permuter:
    if permuter is None:
        raise ValueError("these rows cannot be permuted; use method=None")
    if permutations.count == math.inf and n > MAX_ENUMERATED_ROWS:
        raise ValueError(
            f"cannot enumerate the orders of {n} rows (the limit is "
            f"{MAX_ENUMERATED_ROWS}); pass a finite n_resamples"
        )
    if permuter.n_bytes > MAX_PERMUTATION_BYTES:
        raise ValueError(
            f"permuting {n:,} rows would hold {permuter.n_bytes / 2**30:.1f} "
            f"GiB, over the limit of {MAX_PERMUTATION_BYTES // 2**30} GiB; use method=None"
        )
    return permuter


def _permute(permutations: Permutations, permuter: Permuter, n: int, n_threads: int) -> PValue:
    pvalue = permutations.pvalue(permuter.prepare(n_threads), n, n_threads)
    return PValue(pvalue, math.log(pvalue), "permutation")
