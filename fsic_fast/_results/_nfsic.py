"""The result of `nfsic` and `fsic`."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fsic_fast._features._locations import Locations
from fsic_fast._results._single import IndependenceResult
from fsic_fast._typing import Floats

SHOWN_LOCATIONS, SHOWN_COLUMNS = 3, 6


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class NFSICResult(IndependenceResult):
    """An `IndependenceResult`, with what was seen at each location.

    Attributes
    ----------
    df : int
        The degrees of freedom: J, less the locations that repeat others.
    n_train : int
        The rows that chose the locations. They are not among `n_samples`.
    witness : ndarray of shape (J,)
        û. It is positive where rows near (v, w) are commoner than independence predicts.
    covariance : ndarray of shape (J, J)
        ΓΓᵀ/n, the estimated covariance of √n·û.
    zscores : ndarray of shape (J,)
        û over its standard deviation under independence.
    locations : Locations
    importance_x, importance_y : dict
        With ``locations="optimize"``: for each column, by name and largest first, the
        share of the statistic that is lost when the kernel ignores it. It is measured on
        held-out rows, for the 20 columns that the kernel is most sensitive to. Columns that
        stand in for one another each get little, and without a small p-value the shares
        are noise. Otherwise empty.
    """

    df: int
    n_train: int
    witness: Floats
    covariance: Floats
    zscores: Floats
    locations: Locations
    importance_x: dict[str, float] = field(default_factory=dict)
    importance_y: dict[str, float] = field(default_factory=dict)

    def where(self) -> list[dict[str, Any]]:
        """List the locations, strongest first, in the units and names of the data.

        Each is ``{"zscore": z, "x": {name: value}, "y": {name: value}}``. A positive z
        means that rows near this x and this y are commoner than independence predicts.
        """
        (schema_x, schema_y), (v, w) = self.locations._schemas, self.locations._points
        return [
            {
                "zscore": float(self.zscores[index]),
                "x": schema_x.decode(v[index], "x"),
                "y": schema_y.decode(w[index], "y"),
            }
            for index in np.argsort(-np.abs(self.zscores), kind="stable")
        ]

    def _details(self) -> list[str]:
        lines: list[str] = []
        places = self.where()
        shown = [
            _leading_columns(importance, places[0][side])
            for side, importance in zip("xy", (self.importance_x, self.importance_y), strict=True)
        ]
        for place in places[:SHOWN_LOCATIONS]:
            x, y = (
                _describe(place[side], names, [other[side] for other in places])
                for side, names in zip("xy", shown, strict=True)
            )
            kind = "More" if place["zscore"] > 0 else "Fewer"
            if not lines or abs(place["zscore"]) >= 2:
                lines.append(
                    f"  {kind} rows than expected near {x} with {y} (z = {place['zscore']:+.1f})"
                )
        for importance in (self.importance_x, self.importance_y):
            shares = [f"{name} {share:.0%}" for name, share in importance.items() if share >= 0.1]
            if len(importance) > 1 and shares:
                lines.append(f"  Columns that mattered: {', '.join(shares[:SHOWN_COLUMNS])}")
        return list(dict.fromkeys(lines))


def _leading_columns(importance: dict[str, float], point: dict[str, Any]) -> list[str]:
    mattered = [name for name, share in importance.items() if share >= 0.1]
    return (mattered or list(importance)[:1] or list(point))[:SHOWN_COLUMNS]


def _describe(point: dict[str, Any], names: list[str], all_points: list[dict[str, Any]]) -> str:
    values = [f"{name}={_format(point[name], [p[name] for p in all_points])}" for name in names]
    return ", ".join(values + ["..."] * (len(point) > len(names)))


def _format(value: object, peers: list[Any]) -> str:
    """Show enough digits to tell a number from its peers, such as latitudes in one town."""
    if not isinstance(value, float):
        return str(value)
    spread = max(peers) - min(peers)
    extra = int(math.log10(abs(value) / spread)) if abs(value) > spread > 0 else 0
    return (
        np.format_float_positional(value, 3 + extra, fractional=False, trim="-")
        if 1e-4 < abs(value) < 1e15
        else f"{value:.{3 + extra}g}"
    )
