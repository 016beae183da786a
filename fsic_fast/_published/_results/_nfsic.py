"""The result of `nfsic` and `fsic`."""

import copy
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from fsic_fast._data._text import shortened
from fsic_fast._inference._result import IndependenceResult
from fsic_fast._published._features._locations import Locations
from fsic_fast._published._results._kept_rows import KeptRows
from fsic_fast._published._results._place_words import counted_line, place_line, point_words
from fsic_fast._published._results._places import Place, find_places
from fsic_fast._typing import Floats

SHOWN_LOCATIONS, SHOWN_COLUMNS = 3, 6
# The strongest locations get places, if their z-scores reach this.
MAX_PLACES, MIN_Z = 10, 2
# Two locations of one sign whose terms of the witness correlate more than this say the same.
MAX_CORRELATION = 0.5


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

    Examples
    --------
    >>> from fsic_fast import datasets, nfsic
    >>> result = nfsic(*datasets.make_sin(2000, rng=0), n_locations=3, rng=0)
    >>> result.n_train, result.zscores.shape
    (1000, (3,))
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
        means that rows near this x and this y are commoner than independence predicts. The
        location itself is the centre of a kernel, and may hold no rows.

        The strongest also have a ``"place"``: ranges around them that can be counted. Those
        are chosen after looking, so they describe and do not test. A place has these keys:

        - ``"x"``, ``"y"``: comparisons by column, as in ``{"hour": {">=": 17.0, "<": 22.0},
          "origin": {"==": "EWR"}}``. Dates are in UTC, and durations in seconds.
        - ``"observed"``, ``"expected"``: the rows that meet all of them, and the number that
          independence predicts. They differ in the direction of z.
        - ``"n_rows"``: the complete rows that the counts are of: all, or a stream's first.
        - ``"n_counted"``: if this is less, the counts are estimates from a sample of this size.
        - ``"repeats"``: whether it overlaps much with an earlier place.

        Up to ten locations have one. None has if p > 0.05 or no rows were at hand, and nor
        has one that is weak, or whose sign the rows at hand do not bear out.
        """
        (schema_x, schema_y), (v, w) = self.locations._schemas, self.locations._points
        places = self._places()
        return [
            {
                "zscore": float(self.zscores[index]),
                "x": schema_x.decode(v[index], "x"),
                "y": schema_y.decode(w[index], "y"),
            }
            | ({"place": copy.deepcopy(places[index])} if index in places else {})
            for index in self._strongest_first()
        ]

    def _strongest_first(self) -> list[int]:
        return [int(index) for index in np.argsort(-np.abs(self.zscores), kind="stable")]

    def _notable(self) -> list[int]:
        first, *others = self._strongest_first()
        return [first, *(index for index in others if abs(self.zscores[index]) >= MIN_Z)]

    def _keeping(self, rows: KeptRows | None) -> Self:
        # Not a field: the constructor, `asdict` and JSON have no rows in them.
        vars(self)["_found"] = rows or {}
        return self

    def _places(self) -> dict[int, Place]:
        """Find the places when they are first asked for, and let go of the rows."""
        found: KeptRows | dict[int, Place] = vars(self).get("_found", {})
        if isinstance(found, KeptRows):
            signs = {i: float(np.sign(self.zscores[i])) for i in self._notable()[:MAX_PLACES]}
            found = vars(self)["_found"] = find_places(found, self.locations, signs)
        return found

    def __getstate__(self) -> dict[str, Any]:
        # A pickle carries the places, and none of the user's rows.
        return vars(self) | {"_found": self._places()}

    def _place_lines(self) -> list[str]:
        places = [place for place in self._places().values() if not place["repeats"]]
        if not places:
            return []
        counted = counted_line(places[0], self.n_samples + self.n_train, self.n_omitted)
        return [*map(place_line, places[:SHOWN_LOCATIONS]), counted]

    def _location_lines(self) -> list[str]:
        """Say what the sums alone show."""
        spread = np.sqrt(self.covariance.diagonal())
        are_alike = self.covariance > MAX_CORRELATION * np.outer(spread, spread)
        are_alike &= np.outer(self.zscores, self.zscores) > 0
        distinct: list[int] = []
        for index in self._notable():
            if not are_alike[index, distinct].any():
                distinct.append(index)
        points = dict(zip(self._strongest_first(), self.where(), strict=True))
        lines: dict[str, str] = {}
        for point in map(points.__getitem__, distinct):
            at = " with ".join(
                point_words(
                    point[side],
                    _leading_columns(importance, point[side]),
                    [other[side] for other in points.values()],
                )
                for side, importance in (("x", self.importance_x), ("y", self.importance_y))
            )
            kind, z = "More" if point["zscore"] > 0 else "Less", point["zscore"]
            lines.setdefault(at, f"  {kind} weight than expected around {at} (z = {z:+.1f})")
            if len(lines) == SHOWN_LOCATIONS:
                break
        return [*lines.values(), "  Not counted: a kernel's centre may itself hold no rows."]

    def _details(self) -> list[str]:
        lines = self._place_lines() or self._location_lines()
        for importance in (self.importance_x, self.importance_y):
            shares = [
                f"{shortened(name)} {share:.0%}"
                for name, share in importance.items()
                if share >= 0.1
            ]
            if len(importance) > 1 and shares:
                lines.append(f"  Columns that mattered: {', '.join(shares[:SHOWN_COLUMNS])}")
        return list(dict.fromkeys(lines))


def _leading_columns(importance: dict[str, float], point: dict[str, Any]) -> list[str]:
    mattered = [name for name, share in importance.items() if share >= 0.1]
    return (mattered or list(importance)[:1] or list(point))[:SHOWN_COLUMNS]
