"""What a test saw in its rows, in words."""

from typing import Any

import numpy as np

from fsic_fast._data._row_dependence._observation import Observation

# The nulls that a result can name. Matrices hold their places, and so do pickles.
ROW_MODELS = ("independent", "ordered", "copies", "time series", "groups", "unknown")
INDEPENDENT, ORDERED, COPIES, _, _, UNKNOWN = range(len(ROW_MODELS))
VOUCH = 'rows="independent"'


def row_model_of(observation: Observation) -> str | None:
    if observation.most_doubt:
        return ROW_MODELS[ORDERED]
    return ROW_MODELS[COPIES] if observation.copies is not None else None


def rows_sentence(observation: Observation, *, is_found: bool) -> str:
    if observation.most_doubt:
        return (
            "Both sides follow the order of the rows, as series and panels do, and the p-value "
            "allows for that. "
            + (
                "rows=TimeSeries() or rows=Groups(labels) may show more."
                if is_found
                else f"If the rows are independent and were only sorted, pass {VOUCH}."
            )
        )
    if observation.copies is not None:
        return (
            "Rows repeat one another's values, as after a join, and the p-value allows for that."
            + ("" if is_found else f" If each row is an observation of its own, pass {VOUCH}.")
        )
    if observation.order and is_found:
        return (
            "Both sides follow the position of the rows, as in a sorted table, so the rows count "
            "as independent. If they are in time order, time may be the common cause."
        )
    return ""


def count_of_models(models: Any, unit: str) -> list[str]:
    """Say the same of many tests. Their `unit` is a pair or a group."""
    causes = (
        (np.count_nonzero(models == ORDERED), "both columns follow the order of the rows"),
        (np.count_nonzero(models == COPIES), "rows repeat one another's values, as after a join"),
    )
    return [
        f"In {count:,} {unit}{'s' * int(count > 1)} {cause}. The p-values allow for that, and "
        "effective_rows says what it cost."
        for count, cause in causes
        if count
    ]
