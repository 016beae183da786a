"""The choice among null distributions, which every test makes in the same way."""

import math
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

import numpy as np

from fsic_fast._inference._permutation import Permutations, Statistic
from fsic_fast._input._options import check_count, check_rng
from fsic_fast._typing import Seed

if TYPE_CHECKING:
    from scipy.stats import PermutationMethod

Method: TypeAlias = "Literal['asymptotic'] | PermutationMethod | None"

# One budget decides how often any test permutes by default. A unit of work is one gathered
# product, about 0.4 ns. Cheap permutations go on past the usual count, while the first amount
# lasts; dear ones stop short of it, at the second. Fewer than the fewest resolve too little.
FEWEST_PERMUTATIONS, USUAL_PERMUTATIONS, MOST_PERMUTATIONS = 199, 999, 9999
NEGLIGIBLE_WORK, MOST_WORK = 2e7, 5e8
# The default keeps to this much memory, so that memory does not grow with the rows.
DEFAULT_PERMUTATION_BYTES = 2**23
ENOUGH_EXCEEDANCES = 20
# A test that is asked for permutations holds its features in memory, up to this.
MAX_PERMUTATION_BYTES = 2**31
MAX_ENUMERATED_ROWS = 10


class PValue(NamedTuple):
    value: float
    log: float
    method: str

    @classmethod
    def from_log(cls, log: float, method: str) -> "PValue":
        return cls(math.exp(log), log, method)


CONSTANT = PValue(1.0, 0.0, "constant")


class Null(ABC):
    """What a statistic offers towards its p-value."""

    n_samples: int
    # If a side is named here, nothing below is used.
    constant_sides: list[str]
    closed_form_holds: bool
    # The work of one permutation, and the bytes that permuting holds.
    permutation_work: float
    permutation_bytes: float

    @abstractmethod
    def log_closed_form(self) -> float: ...

    def log_conservative(self) -> float | None:
        """Return a tail that allows for rare values, unless the closed form is the only one."""
        return None

    @abstractmethod
    def permuted_statistic(self, n_threads: int) -> Statistic: ...


@dataclass(slots=True)
class Calibration:
    """The user's `method`, checked."""

    method: Literal["asymptotic"] | Permutations | None
    rng: Seed

    @classmethod
    def of(cls, method: Method, rng: Seed) -> "Calibration":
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
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31, size=4).tolist()
        return cls(Permutations(count, check_rng(seed)), rng)

    def pvalue(self, null: Null, n_threads: int) -> PValue:
        if isinstance(self.method, Permutations):
            _check_feasible(self.method, null)
            return _permute(self.method, null, n_threads)
        if self.method == "asymptotic" or null.closed_form_holds:
            return PValue.from_log(null.log_closed_form(), "asymptotic")

        log_bound = null.log_conservative()
        tail = (
            PValue.from_log(null.log_closed_form(), "asymptotic")
            if log_bound is None
            else PValue.from_log(log_bound, "conservative")
        )
        count = _affordable_permutations(null)
        # Permutations cannot show a p-value below 1/(count + 1).
        if count < FEWEST_PERMUTATIONS or tail.value < 1 / (count + 1):
            return tail
        plan = Permutations(count, check_rng(self.rng), ENOUGH_EXCEEDANCES)
        return _permute(plan, null, n_threads)


def _affordable_permutations(null: Null) -> int:
    if null.permutation_bytes > DEFAULT_PERMUTATION_BYTES:
        return 0
    wanted = max(USUAL_PERMUTATIONS, NEGLIGIBLE_WORK / null.permutation_work)
    return int(min(wanted, MOST_PERMUTATIONS, MOST_WORK / null.permutation_work))


def _check_feasible(plan: Permutations, null: Null) -> None:
    if plan.count == math.inf and null.n_samples > MAX_ENUMERATED_ROWS:
        raise ValueError(
            f"cannot enumerate the orders of {null.n_samples} rows (the limit is "
            f"{MAX_ENUMERATED_ROWS}); pass a finite n_resamples"
        )
    if null.permutation_bytes > MAX_PERMUTATION_BYTES:
        raise ValueError(
            f"permuting {null.n_samples:,} rows would hold {null.permutation_bytes / 2**30:.1f} "
            f"GiB, over the limit of {MAX_PERMUTATION_BYTES // 2**30} GiB; use method=None"
        )


def _permute(plan: Permutations, null: Null, n_threads: int) -> PValue:
    pvalue = plan.pvalue(null.permuted_statistic(n_threads), null.n_samples, n_threads)
    return PValue(pvalue, math.log(pvalue), "permutation")
