"""Chooses the fixed effects of one column: all additive ones, and the others that it shows.

A term that is not needed costs only its degrees of freedom, and one that both sides of a test miss
looks like dependence. So terms are added on little evidence.
"""

import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fsic_fast._data._strata import crossed
from fsic_fast._general._adjustment._effects import Effects, Term, cross_products, design_matrix
from fsic_fast._typing import Flags, Floats, Indices

# One term is added from the first z-score. An id, or all crossings of two labels together, are from
# the second.
CLEAR_TERM, FAINT_TERM = 2.5, 1.3
# Terms that gain λ move a z-score by at most λ/√n. Faint ones are left out below this, and a
# single one below a third of it.
HARMLESS_BIAS = 0.3
# Terms may take up to this share of the rows' freedom, or the second share if they are faint.
CLEAR_SHARE, FAINT_SHARE = 0.85, 0.5
# Each round adds terms, of which the strongest few are crossed further in the next.
MAX_ROUNDS, N_CROSSED = 6, 4
# The design has at most about this many entries.
MAX_ENTRIES = 2**25


class Summary(NamedTuple):
    """Some features of one column: their means in each cell, and their sums of squares."""

    means: Floats
    squares: Floats


class _Candidate(NamedTuple):
    zscore: float
    gain: float
    freedom: float
    # The places of its two factors.
    factors: tuple[int, int]


class TermSearch:
    """`labels` are always fitted, and `ids` where they show. Both give each cell's level.

    So are the `numbers`, which are functions of given numbers; the labels may change their slopes.
    """

    def __init__(
        self,
        labels: Sequence[Indices],
        counts: Floats,
        ids: Sequence[Indices] = (),
        numbers: Sequence[Floats] = (),
    ) -> None:
        self.counts, everything = counts, np.zeros(len(counts), np.int64)
        self._numbers = [Term(everything, own) for own in numbers]
        self.n_numbers = len(numbers)
        self._labels = [Term(own, None, self._is_not_commonest(own)) for own in labels]
        self._ids, self._constant = list(map(Term, ids)), Term(everything)

    def _is_not_commonest(self, levels: Indices) -> Flags | None:
        """The constant stands for that level. If it is small, that would only slow the solver."""
        sizes = np.bincount(levels, self.counts)
        return np.asarray(levels != sizes.argmax()) if 16 * sizes.max() > sizes.sum() else None

    @cached_property
    def additive(self) -> Effects:
        """Its first terms are the numbers."""
        return Effects([*self._numbers, self._constant, *self._labels], self.counts)

    def with_ids(self, effects: Effects, summary: Summary) -> Effects:
        """Add the ids that show. They take part in no crossing."""
        ids = [own for own in self._ids if not any(own is term for term in effects.terms)]
        sums, n_left = self._residual_sums(effects, summary) if ids else (summary.means, 0)
        found = []
        for place, term in enumerate(ids if n_left >= 1 else ()):
            counts = np.bincount(term.levels, self.counts)
            gain = sum(np.bincount(term.levels, own) ** 2 for own in sums) @ (1 / counts.clip(1))
            # Noise gains less where the other terms lie within the id's levels.
            fits = sum(np.bincount(term.levels, own * self.counts) ** 2 for own in effects.probes)
            freedom = np.count_nonzero(counts) - fits @ (1 / counts.clip(1))
            if freedom >= 1 and (zscore := float(_zscore(gain, freedom * len(sums)))) > FAINT_TERM:
                found.append(_Candidate(zscore, gain, freedom, (place, place)))
        clear = self._within(CLEAR_SHARE, effects, [c for c in found if c.zscore > CLEAR_TERM])
        chosen = clear or self._within(FAINT_SHARE / 2, effects, found)
        terms = [ids[own.factors[0]] for own in chosen]
        return Effects(effects.terms + terms, self.counts) if terms else effects

    def with_slopes(self, effects: Effects, summary: Summary, index: Floats) -> Effects:
        """`effects` add a curve in the additive fit, which is the `index`. If it clearly bends,
        its slope stretches each level's error, so the levels get slopes of their own."""
        fitted, counts = effects.fitted(summary.means)[0], self.counts
        variance = (summary.squares[0] - fitted**2 @ counts) / max(counts.sum() - effects.rank, 1)
        freedom = max(sum(term.n_levels for term in effects.terms[-2:]) - 2, 1)
        gain = np.square(fitted - index) @ counts / max(variance, 1e-30)
        terms = [Term(own.levels, fitted.round(9)) for own in self._labels]
        has_room = effects.rank + sum(own.n_levels for own in terms) <= FAINT_SHARE * counts.sum()
        is_bent = _zscore(gain, freedom) > CLEAR_TERM
        return Effects(effects.terms + terms, counts) if is_bent and has_room else effects

    def with_crossings(self, effects: Effects, summary: Summary) -> Effects:
        factors, tried = [*self._labels, *self._numbers], set[tuple[int, int]]()
        n_first = len(factors)
        for _ in range(MAX_ROUNDS):
            found = [
                c for c in self._candidates(effects, summary, factors) if c.factors not in tried
            ]
            chosen = clear = self._within(
                CLEAR_SHARE,
                effects,
                [own for own in found if self._is_clear(own, len(summary.means))],
            )
            if not clear:
                pairs = [own for own in found if own.factors[1] < len(self._labels)]
                pairs = self._within(FAINT_SHARE, effects, pairs)
                gain, freedom = sum(c.gain for c in pairs), sum(c.freedom for c in pairs)
                freedom *= len(summary.means)
                matters = gain - freedom > HARMLESS_BIAS * self.counts.sum() ** 0.5
                chosen = pairs if matters and _zscore(gain, freedom) > FAINT_TERM else []
            if not chosen:
                break
            tried.update(own.factors for own in chosen)
            terms = [_product(*(factors[i] for i in own.factors)) for own in chosen]
            # Only the crossing of two main effects may leave out their commonest levels.
            terms = [
                term if own.factors[1] < n_first else term._replace(is_needed=None)
                for term, own in zip(terms, chosen, strict=True)
            ]
            effects = Effects(effects.terms + terms, self.counts)
            factors += [term for term in terms[: len(clear)] if term.values is None][:N_CROSSED]
        return effects

    def _is_clear(self, found: _Candidate, n_features: int) -> bool:
        excess = found.gain - found.freedom * n_features
        return found.zscore > CLEAR_TERM and 3 * excess > HARMLESS_BIAS * self.counts.sum() ** 0.5

    def _within(self, share: float, effects: Effects, found: list[_Candidate]) -> list[_Candidate]:
        """Take the strongest that there is room for."""
        room, chosen = share * self.counts.sum() - effects.rank, list[_Candidate]()
        most = max(MAX_ENTRIES // len(self.counts) - len(effects.terms), N_CROSSED)
        for own in sorted(found, reverse=True):
            if own.freedom <= room and len(chosen) < most:
                room -= own.freedom
                chosen.append(own)
        return chosen

    def _residual_sums(self, effects: Effects, summary: Summary) -> tuple[Floats, float]:
        """Return each cell's sum of standardised residuals, and the freedom that the cells have."""
        fitted, counts = effects.fitted(summary.means), self.counts
        errors = np.maximum(summary.squares - fitted**2 @ counts, 1e-9 * summary.squares + 1e-300)
        spreads = np.sqrt(errors / max(counts.sum() - effects.rank, 1))
        sums = (summary.means - fitted) * counts / spreads[:, None]
        return sums, np.count_nonzero(counts) - effects.rank

    def _candidates(
        self, effects: Effects, summary: Summary, terms: list[Term]
    ) -> list[_Candidate]:
        """Score the crossing of each two terms by the χ² of the residuals' sums in its levels."""
        if not self._labels:
            return []
        (sums, n_left), counts = self._residual_sums(effects, summary), self.counts
        matrix, sizes = design_matrix(terms, is_whole=True), [term.n_levels for term in terms]
        weights = sparse.coo_array(cross_products(matrix.power(2), counts))
        weights.eliminate_zeros()
        squares: Any = sum(cross_products(matrix, own) ** 2 for own in sums)
        squares = (squares if isinstance(squares, np.ndarray) else squares.tocsr())[
            weights.row, weights.col
        ]
        term_of, count = np.repeat(np.arange(len(terms)), sizes), len(terms)
        pairs = term_of[weights.row] * count + term_of[weights.col]
        gains, n_levels = (
            np.bincount(pairs, own, count * count).reshape(count, count)
            for own in (squares / weights.data, None)
        )
        own = n_levels.diagonal() * [term.values is None for term in terms]
        # The levels of both factors are fitted already; those of a slope only have a common one.
        freedoms = n_levels - np.where(np.outer(own, own) > 0, np.add.outer(own, own) - 1, 1)
        freedoms = np.minimum(freedoms, n_left)
        zscores = _zscore(np.asarray(gains, float), np.maximum(freedoms, 1.0) * len(sums))
        return [
            _Candidate(zscores[i, j], gains[i, j], freedoms[i, j], (i, j))
            for i, j in itertools.combinations(range(count), 2)
            if freedoms[i, j] >= 1 and own[i] + own[j]
        ]


def _zscore(chi_squared: Floats | float, freedom: Floats | float) -> Floats:
    """Wilson and Hilferty's (1931)."""
    variance = 2 / (9 * freedom)
    return np.asarray((np.cbrt(chi_squared / freedom) - 1 + variance) / np.sqrt(variance))


def _product(left: Term, right: Term) -> Term:
    values, needs = (
        [own for own in both if own is not None] for both in zip(left[1:], right[1:], strict=True)
    )
    return Term(
        crossed(left.levels, right.levels),
        np.prod(values, axis=0) if values else None,
        np.all(needs, axis=0) if needs else None,
    )
