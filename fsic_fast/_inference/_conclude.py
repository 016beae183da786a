"""From a statistic of the witness vector to its result."""

import numpy as np

from fsic_fast._inference._null import CONSTANT, Calibration
from fsic_fast._inference._results import NFSICResult
from fsic_fast._inference._witness_null import WitnessNull
from fsic_fast._input._options import check_choice, check_non_negative, warn
from fsic_fast._typing import Whiten
from fsic_fast._values._locations import Locations


def check_whitening(whiten: Whiten, reg: float | None) -> float:
    """Check both options, and return `reg` as a number."""
    check_choice("whiten", whiten, ("null", "sample"))
    return 0.0 if reg is None else check_non_negative("reg", reg)


def conclude(
    null: WitnessNull,
    locations: Locations,
    calibration: Calibration,
    *,
    n_omitted: int,
    n_threads: int = 1,
) -> NFSICResult:
    moments = null.moments
    if null.df:
        pvalue = calibration.pvalue(null, n_threads)
    else:
        pvalue = CONSTANT
        halves = zip("xy", moments.varies.reshape(2, -1), strict=True)
        sides = " and ".join(side for side, varies in halves if not varies.any())
        warn(
            f"there is nothing to test, so p = 1: {sides or 'x or y'} is constant in the tested "
            "rows, or the kernel's width makes it look so at every location"
        )
    zscores = np.zeros(len(locations))
    zscores[null.kept] = null.zscores
    witness, covariance = moments.witness, null.covariance
    for array in (zscores, witness, covariance):
        array.flags.writeable = False
    return NFSICResult(
        statistic=null.statistic,
        pvalue=pvalue.value,
        log_pvalue=pvalue.log,
        n_samples=moments.n_samples,
        n_omitted=n_omitted,
        method=pvalue.method,
        df=int(null.df),
        n_train=0,
        witness=witness,
        covariance=covariance,
        zscores=zscores,
        locations=locations,
    )
