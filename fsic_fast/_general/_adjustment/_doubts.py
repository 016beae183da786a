"""Warnings that a conditional finding may be false. No such test is valid for every z."""

from fsic_fast._data._warnings import warn
from fsic_fast._general._adjustment._controls import Control
from fsic_fast.exceptions import PoorFitWarning

MISFIT = "both still vary with what is given, in a way that its fit could not follow"


def too_few_rows(control: Control | None, n_rows: int) -> str | None:
    """A fit of d columns needs rows for all their products, and for what no product catches."""
    if not (control and control.n_fitted):
        return None
    n_strata = len(control.blocks.sizes["strata"])
    n_free = n_rows - n_strata
    needed = 30 + 4 * control.n_fitted**2
    if n_free >= needed:
        return None
    return (
        f"a fit of {control.n_fitted} given column{'s' * (control.n_fitted > 1)} needs about "
        f"{needed + n_strata:,} rows"
    )


def warn_of_doubt(what: str, reason: str) -> None:
    warn(
        f"the dependence of {what} may be false: {reason}. More rows or fewer given columns help",
        PoorFitWarning,
    )


def determined_text(name: str, *, is_exact: bool) -> str:
    if is_exact:
        return (
            f"{name} is constant, or what is given determines it, so nothing is left of it to test"
        )
    return (
        f"what is given determines {name} almost exactly. What is left is mostly the fit's own "
        "error, so a small p-value says nothing"
    )
