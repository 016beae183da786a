"""How the results of many tests read: the discoveries with the largest effects come first."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fsic_fast._data._text import printable, shortened
from fsic_fast._general._results._row_words import ROW_MODELS
from fsic_fast._inference._html import as_html
from fsic_fast._inference._result import format_pvalue
from fsic_fast._typing import Floats, Indices

SHOWN, SHOWN_IN_HTML = 5, 10
FIELDS = (
    "statistic",
    "pvalue",
    "log_pvalue",
    "qvalue",
    "effect_size",
    "n_samples",
    "direction",
    "lag",
    "effective_rows",
    "row_model",
    "explained",
    "explained_reverse",
)


class Discovery(NamedTuple):
    name: str
    effect_size: str
    direction: str
    pvalue: str
    rows: str

    @classmethod
    def of(cls, tests: Any, name: str, index: Any) -> "Discovery":
        """`tests` has an array for each of `FIELDS`."""
        return cls(
            name,
            f"{tests.effect_size[index]:.2f}",
            "" if tests.direction is None else ("", "rising", "falling")[tests.direction[index]],
            format_pvalue(tests.log_pvalue[index]),
            f"{tests.n_samples[index]:,}",
        )

    def __str__(self) -> str:
        direction = f", {self.direction}" if self.direction else ""
        return (
            f"{self.name}: effect size {self.effect_size}{direction}, p = {self.pvalue}, "
            f"{self.rows} rows"
        )


class Screen(ABC):
    """A result with an array for each of `FIELDS`."""

    n_samples: Indices
    # Places in `ROW_MODELS`, and rows over effective rows: arrays, or one value for all tests.
    _row_models: Any
    _inflation: Any

    @property
    def row_model(self) -> NDArray[np.object_]:
        places = np.broadcast_to(self._row_models, self.n_samples.shape)
        return np.asarray(np.array(ROW_MODELS, object)[places])

    @property
    def effective_rows(self) -> Floats:
        return np.asarray(np.maximum(self.n_samples / self._inflation, self.n_samples > 0))

    def _fields_at(self, index: Any) -> dict[str, Any]:
        return {name: m[index] for name in FIELDS if (m := getattr(self, name, None)) is not None}

    @abstractmethod
    def _summary(self) -> str: ...

    @abstractmethod
    def _discoveries(self, count: int) -> list[Discovery]:
        """Return those with the largest effect sizes, among the tests with q <= 0.05."""

    @abstractmethod
    def _notes(self) -> list[str]:
        """Say what was not tested."""

    def __repr__(self) -> str:
        lines = (f"  {line}" for line in (*self._discoveries(SHOWN), *self._notes()))
        return "\n".join([f"{type(self).__name__}({self._summary()})", *lines])

    def _repr_html_(self) -> str:
        header, rows = ["", *Discovery._fields[1:]], self._discoveries(SHOWN_IN_HTML)
        name = type(self).__name__
        return as_html(name, header, rows, before=[self._summary()], after=self._notes())


def not_tested(reasons: dict[Any, str], where: str = " in .reasons") -> list[str]:
    shown = list(reasons.items())[:SHOWN]
    lines = [f"Not tested: {shortened(name)}, as {printable(why)}" for name, why in shown]
    return lines + [f"... and {len(reasons) - SHOWN} more{where}"] * (len(reasons) > SHOWN)
