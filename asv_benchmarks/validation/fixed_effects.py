"""Problems for ``given=`` with the controls that analysts have: many labels, ids and zeros.

Both sides share a standard normal effect for each label, and the sum of the numbers, unless stated.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

import fsic_fast as ff

from .conditional import _as_text, _case, _shared
from .dependent_rows import Case, ar, intercepts

# Maps the labels, the numbers and a generator to something more that both sides share.
Extra = Callable[[np.ndarray, np.ndarray, Generator], Any]


def _effects(
    levels: list[int],
    n_numbers: int = 0,
    extra: Extra = lambda *_: 0,
    *,
    slope: float = 0,
    coded: Callable[[np.ndarray], Any] = _as_text,
    link: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> Case:
    def model(n: int, rng: Generator, e: np.ndarray, f: np.ndarray) -> tuple[Any, Any, Any]:
        labels, z = rng.integers(levels, size=(n, len(levels))).T, rng.normal(size=(n_numbers, n))
        common = sum(intercepts(own, rng) for own in labels) + z.sum(0) + extra(labels, z, rng)
        columns = [*map(coded, labels), *z]
        return link(common + e), link(common + f), pd.DataFrame(dict(enumerate(columns)))

    return _case(model, lambda e, f: slope * e + f)


def _crossing(*places: int, size: float = 1) -> Extra:
    def effect(labels: np.ndarray, z: np.ndarray, rng: Generator) -> np.ndarray:
        own = labels[list(places)]
        return size * rng.standard_normal(own.max(axis=1) + 1)[tuple(own)]

    return effect


def _all_crossings(labels: np.ndarray, z: np.ndarray, rng: Generator) -> np.ndarray:
    signs = 2 * labels - 1
    return 0.04 * np.einsum(
        "in,ij,jn->n", signs, np.triu(rng.normal(size=(len(signs),) * 2), 1), signs
    )


def _panel(slope: float) -> Case:
    def draw(n: int, rng: Generator) -> tuple[Any, Any, dict[str, Any]]:
        firm, year = np.divmod(np.arange(n), 10)
        common, (e, f) = intercepts(firm, rng) + intercepts(year, rng), ar(0.3, width=2)(n, rng).T
        given = pd.DataFrame({"firm": _as_text(firm), "year": _as_text(year)})
        return common + e, common + slope * e + f, {"given": given, "rows": ff.Groups(firm)}

    return draw


def _sloped_pairs(n: int, rng: Generator, e: np.ndarray, f: np.ndarray) -> tuple[Any, Any, Any]:
    pairs, z = np.arange(n) // 2, rng.standard_normal(n)
    common = intercepts(pairs, rng) + (1 + 0.5 * intercepts(pairs, rng)) * z
    return common + e, common + f, pd.DataFrame({"pair": _as_text(pairs), "z": z})


def _zeros(share: float, slope: float) -> Case:
    def model(n: int, rng: Generator, e: np.ndarray, f: np.ndarray) -> tuple[Any, Any, Any]:
        z = rng.exponential(size=n) * (rng.permutation(n) >= share * n)
        jump = (z > 0) * (not slope)
        return z + jump + e, z + jump + f + slope * e * (z > 0), z

    return _case(model)


def _stores(draw: Callable[..., np.ndarray], n_months: int = 12, coded: Any = _as_text) -> Case:
    """`draw` makes both sides from the effects of stores with ten rows, and of months."""

    def model(n: int, rng: Generator, e: np.ndarray, f: np.ndarray) -> tuple[Any, Any, Any]:
        store, month = rng.integers([n // 10, n_months], size=(n, 2)).T
        x, y = draw(intercepts(store, rng), intercepts(month, rng), np.array([e, f]), rng)
        return x, y, pd.DataFrame({"store": coded(store), "month": coded(month)})

    return _case(model)


def _long_tail(n: int, rng: Generator, e: np.ndarray, f: np.ndarray) -> tuple[Any, Any, Any]:
    ids = rng.integers(n, size=n)
    return (common := intercepts(ids, rng)) + e, common + f, ids


EIGHTS = [8, 8, 8]
NULLS: dict[str, Case] = {
    "15 flags": _effects([2] * 15, coded=np.asarray),
    "29 flags": _effects([2] * 29, coded=np.asarray),
    "15 flags, two of which interact": _effects([2] * 15, extra=_crossing(0, 1)),
    "15 flags, three of which interact": _effects([2] * 15, extra=_crossing(0, 1, 2)),
    "15 flags, and the parity of three": _effects(
        [2] * 15, 0, lambda a, *_: 2 * (a[:3].sum(0) % 2)
    ),
    "15 flags, which all interact a little": _effects([2] * 15, extra=_all_crossings),
    "15 flags, and flags on both sides": _effects([2] * 15, link=lambda v: v > np.median(v)),
    "three labels of 8": _effects(EIGHTS),
    "three labels of 8, exponentiated": _effects(EIGHTS, link=lambda v: np.exp(v / 2)),
    "three labels of 8, two of which interact": _effects(EIGHTS, extra=_crossing(0, 1)),
    "three labels of 8, two of which interact a little": _effects(
        EIGHTS, 0, _crossing(0, 1, size=0.15)
    ),
    "three labels of 8, which all interact": _effects(EIGHTS, extra=_crossing(0, 1, 2)),
    "three labels of 8 and two numbers": _effects(EIGHTS, 2),
    "the same, and two labels interact": _effects(EIGHTS, 2, _crossing(0, 1)),
    "the same, and a label has its own slopes": _effects(
        EIGHTS, 2, lambda a, z, rng: intercepts(a[0], rng) * z[0]
    ),
    "the same, inside a curve": _effects(EIGHTS, 2, link=lambda v: np.tanh((v - v.mean()) / 2)),
    "labels of 300 and 100": _effects([300, 100]),
    "100 firms and 10 years, with Groups": _panel(0),
    "200 integer ids and a number": _effects([200], 1, coded=np.asarray),
    "integer ids of 100, 12 and 7": _effects([100, 12, 7], coded=np.asarray),
    "integer ids, most of which occur once": _case(_long_tail),
    "integer ids that set the spread": _stores(
        lambda a, b, e, _: b + np.exp(a / 2) * e, coded=np.asarray
    ),
    "stores and months, exponentiated": _stores(lambda a, b, e, _: np.exp(a + b + e / 3)),
    "stores and months, cut off at 0": _stores(lambda a, b, e, _: np.maximum(a + b + e / 2 - 1, 0)),
    "stores and months, Poisson counts": _stores(
        lambda a, b, e, rng: rng.poisson(np.exp(a + b), e.shape)
    ),
    "stores times 50 months": _stores(lambda a, b, e, _: a * b + e, 50),
    "500 pairs, each with its own slope": _case(_sloped_pairs),
    "sin Σz, d = 20": _case(_shared(20, lambda z, rng: np.sin(z.sum(axis=0)))),
    "Σz, d = 40": _case(_shared(40, lambda z, rng: z.sum(axis=0))),
    "half zeros, and a jump there": _zeros(0.5, 0),
}
ALTERNATIVES: dict[str, Case] = {
    "15 flags; 0.12e + f": _effects([2] * 15, slope=0.12, coded=np.asarray),
    "29 flags; 0.12e + f": _effects([2] * 29, slope=0.12, coded=np.asarray),
    "three labels of 8 and two numbers; 0.12e + f": _effects(EIGHTS, 2, slope=0.12),
    "100 firms and 10 years, with Groups; 0.14e + f": _panel(0.14),
    "200 integer ids and a number; 0.15e + f": _effects([200], 1, slope=0.15, coded=np.asarray),
    "Σz, d = 20; 0.15e + f": _case(
        _shared(20, lambda z, rng: z.sum(axis=0)), lambda e, f: 0.15 * e + f
    ),
    "Σz, d = 40; 0.15e + f": _case(
        _shared(40, lambda z, rng: z.sum(axis=0)), lambda e, f: 0.15 * e + f
    ),
    "half zeros; e where z > 0": _zeros(0.5005, 1),
    "nine tenths zeros; e where z > 0": _zeros(0.9, 1),
}
