"""From a statistic and its null to a result."""

from fsic_fast._inference._null import CONSTANT, Calibration, Null, PValue
from fsic_fast._inference._results import IndependenceResult, NFSICResult
from fsic_fast._inference._witness_null import WitnessNull
from fsic_fast._input._options import check_choice, check_non_negative, warn
from fsic_fast._typing import Whiten
from fsic_fast._values._locations import Locations


def check_whitening(whiten: Whiten, reg: float | None) -> float:
    """Check both options, and return `reg` as a number."""
    check_choice("whiten", whiten, ("null", "sample"))
    return 0.0 if reg is None else check_non_negative("reg", reg)


def _pvalue(null: Null, calibration: Calibration, n_threads: int) -> PValue:
    if not null.constant_sides:
        return calibration.pvalue(null, n_threads)
    verb = "is" if len(null.constant_sides) == 1 else "are"
    warn(
        f"there is nothing to test, so p = 1: {' and '.join(null.constant_sides)} {verb} constant "
        "in the tested rows, as far as float64 and the kernel's scale can tell"
    )
    return CONSTANT


def conclude_plainly(
    null: Null, statistic: float, calibration: Calibration, n_omitted: int, n_threads: int
) -> IndependenceResult:
    pvalue = _pvalue(null, calibration, n_threads)
    return IndependenceResult(
        statistic=0.0 if null.constant_sides else statistic,
        pvalue=pvalue.value,
        log_pvalue=pvalue.log,
        n_samples=null.n_samples,
        n_omitted=n_omitted,
        method=pvalue.method,
    )


def conclude(
    null: WitnessNull,
    locations: Locations,
    calibration: Calibration,
    *,
    n_omitted: int,
    n_threads: int = 1,
) -> NFSICResult:
    moments = null.moments
    pvalue = _pvalue(null, calibration, n_threads)
    return NFSICResult(
        statistic=null.statistic,
        pvalue=pvalue.value,
        log_pvalue=pvalue.log,
        n_samples=moments.n_samples,
        n_omitted=n_omitted,
        method=pvalue.method,
        df=int(null.df),
        n_train=0,
        witness=null.estimates.witness,
        covariance=null.estimates.covariance,
        zscores=null.estimates.zscores,
        locations=locations,
    )
