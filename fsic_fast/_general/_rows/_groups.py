"""Rows in independent groups. Each group's own AᵀB is one term: the cluster-robust variance."""

import numpy as np
from scipy import special

from fsic_fast._core._ranks import uniform_ranks
from fsic_fast._data._groups import as_groups
from fsic_fast._data._row_models import Groups
from fsic_fast._data._row_order import autocorrelations
from fsic_fast._data._warnings import warn
from fsic_fast._general._adjustment._strata import Strata
from fsic_fast._general._features._lines import centred
from fsic_fast._general._rows._line_cells import SECOND_ESTIMATE_SHARE, Cells, Profile
from fsic_fast._general._rows._model import Bands, RowModel
from fsic_fast._typing import Flags, Floats, Floats32
from fsic_fast.exceptions import FewGroupsWarning

# With G groups, z² is at most G. Under the first count no p-value can reach 0.05.
MIN_GROUPS, ENOUGH_GROUPS = 5, 10
# More groups are pooled into this many, which costs 2% of z and bounds the work.
MAX_TERMS = 80
# The terms of a few groups are formed at a time: a megabyte.
TERM_VALUES = 2**18


class GroupsModel(RowModel):
    innovation_share, innovation_weights = 0.35, (0.72, 0.2, 0.08)
    innovations_are = "differences within groups"

    def __init__(self, groups: Groups, n_rows: int) -> None:
        codes = as_groups(groups.labels, n_rows, "Groups").codes
        if codes.min(initial=0) < 0:
            raise ValueError(
                f"Groups has no label for row {codes.argmin()}; drop such rows, or give each "
                "its own"
            )
        self._groups = Strata(codes)
        sizes = self._groups.sizes
        if len(sizes) < MIN_GROUPS:
            raise ValueError(
                f"there are too few groups: {len(sizes)}, and a test needs {MIN_GROUPS}. To "
                "test within these very groups, pass their labels as given="
            )
        if len(sizes) < ENOUGH_GROUPS:
            warn(
                f"{len(sizes)} groups can show hardly any dependence, however many rows they have",
                FewGroupsWarning,
            )
        # The means of groups of about one size form a band.
        self._by_size = Strata(np.log2(sizes).astype(np.int64))
        self._n_terms = min(len(sizes), MAX_TERMS)
        places = np.argsort(np.argsort(sizes, kind="stable"))
        self._terms = Strata((places % MAX_TERMS)[self._groups.codes]).stacks()

    def innovations(self, lines: Floats) -> Floats:
        """Whiten a random intercept: take 1 − √(σ²/(σ² + mτ²)) of the mean from a group of m rows.

        σ² and τ² are the variances within and between groups, from a one-way analysis of variance.
        """
        means, counts = self._groups.means(lines)
        counts = np.broadcast_to(counts, means.shape)
        n, n_groups = counts.sum(axis=-1), (counts > 0).sum(axis=-1, dtype=lines.dtype)
        between = (counts * means * means).sum(axis=-1)
        within = np.maximum(np.nansum(lines * lines, axis=-1) - between, 0)
        sigma = within / np.maximum(n - n_groups, 1) + 1e-12
        usual = np.maximum(n - (counts * counts).sum(axis=-1) / np.maximum(n, 1), 1)
        tau = np.maximum(between - (n_groups - 1) * sigma, 0) / usual
        shares = 1 - 1 / np.sqrt(1 + counts * (tau / sigma)[..., None])
        # Where a column is constant within groups, their levels are all that it has.
        shares *= (within > 1e-4 * between)[..., None]
        return np.asarray(lines - (shares * means).take(self._groups.codes, axis=-1))

    def innovations_of_values(self, values: Floats, scores: Floats) -> Floats:
        """Use normal scores, so that no outlier moves its whole group."""
        return self.innovations(centred(special.ndtri(uniform_ranks(values))))

    def confirms_independence(self, cells: Cells, level: float) -> Flags:
        """Rows may depend on one another within groups whose means are ordinary, as in a cycle."""
        x, y = cells.x, cells.y
        firsts = np.ix_(x.groups.owner_starts, y.groups.owner_starts)
        # A true dependence adds T/G to the sum of the terms' squares.
        means = (cells.null_means - cells.values / self._n_terms)[firsts]
        limit = special.chdtri(self._n_terms, 4 * level) / self._n_terms
        is_usual = means <= limit * (cells.if_independent * cells.overlap)[firsts]
        return np.asarray(
            is_usual & ~np.logical_or.outer(*(self._is_serial(s, level) for s in (x, y)))
        )

    def _is_serial(self, side: Profile, level: float) -> Flags:
        scores = side.lines[side.groups.starts[side.groups.owner_starts]]
        return np.abs(autocorrelations(scores[:, self._groups.order])[1]) > -special.ndtri(
            level / 2
        )

    def block_sums(self, values: Floats) -> Floats:
        return self._groups.sums(values)

    def bands(self, lines: Floats32) -> Bands:
        groups, by_size = self._groups, self._by_size
        sizes, sums = groups.sizes.astype(np.float32), groups.sums(lines)
        between = (sums / np.sqrt(sizes))[:, by_size.order]
        within = lines - (sums / sizes).take(groups.codes, axis=1)
        # Centring has taken one degree of freedom from the means.
        counts = np.append(
            by_size.sizes * (1 - 1 / len(sizes)), max(len(groups.codes) - len(sizes), 1e-9)
        )
        return Bands(np.hstack([between, within]), np.append(by_size.starts, len(sizes)), counts)

    def summary(self, side: Profile) -> list[Floats32]:
        """Return each term's rows of the lines, in stacks of shape (terms, rows, lines)."""
        rows = np.vstack([side.lines.T, np.zeros(len(side.lines), np.float32)])
        return [rows[stack] for stack in self._terms]

    def null_means(self, cells: Cells) -> Floats:
        squares = np.zeros(cells.cross.shape, np.float32)
        step = int(np.clip(TERM_VALUES // squares.size, 1, MAX_TERMS))
        # Fresh pages for each product would cost more than it does.
        space = np.empty((step, *squares.shape), np.float32)
        for left, right in zip(cells.x.summary, cells.y.summary, strict=True):
            for start in range(0, len(left), step):
                a, b = left[start : start + step], right[start : start + step]
                # NumPy's shortcut for an array times itself is slower on so few rows.
                terms = np.matmul(
                    a.swapaxes(1, 2), b.copy() if left is right else b, out=space[: len(a)]
                )
                np.square(terms, out=terms)
                squares += terms.sum(axis=0) if len(terms) > 1 else terms[0]
        means, count = cells.by_cell(squares) + 1e-30, self._n_terms
        # For one line a side, u = z²/G gives Student's t, whose normal equivalent is about
        # −(G − 1.5)·ln(1 − u). It holds for terms of any spreads (Ibragimov and Müller, 2010).
        u = np.clip(cells.values / (count * means), 1e-9, 1 - 1e-6)
        is_single = np.outer(cells.x.groups.sizes == 1, cells.y.groups.sizes == 1)
        means = np.where(is_single, means * u / np.log1p(-u) * (count / (1.5 - count)), means)
        # Rare values that happen never to meet leave only small terms, all of one sign.
        means = np.maximum(means, SECOND_ESTIMATE_SHARE * cells.by_bands * cells.overlap)
        return np.asarray(means * cells.leverage_factor)
