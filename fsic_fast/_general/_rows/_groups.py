"""Rows in independent groups. Each group's own AᵀB is one term: the cluster-robust variance."""

import numpy as np
from scipy import special

from fsic_fast._core._memory import check_memory
from fsic_fast._core._ranks import uniform_ranks
from fsic_fast._data._pair import TooFewRowsError
from fsic_fast._data._strata import Strata
from fsic_fast._data._warnings import warn
from fsic_fast._general._blocks import Block, Blocks, PerBlock
from fsic_fast._general._rows._model import SECOND_ESTIMATE_SHARE, BandedCells, RowModel, Spectrum
from fsic_fast._general._sums._plain import Cells, Moments
from fsic_fast._typing import Flags, Floats, Floats32, Indices
from fsic_fast.exceptions import FewGroupsWarning

# With G groups, z² is at most G. Under the first count no p-value can reach 0.05.
MIN_GROUPS, ENOUGH_GROUPS = 5, 10
# The terms of a few groups are formed at a time, from about a megabyte of values.
TERM_VALUES = 2**18
# In groups under this size, summing over pairs of rows is faster than forming the terms.
SMALL_GROUP = 8


class GroupsModel(RowModel):
    name = "groups"
    innovation_share = 0.35
    innovations_are = "differences within groups"
    # Equal shares find a bend within groups less often, by about 0.06.
    bend_shares = 1.2, 0.4

    def __init__(self, blocks: Blocks, *, has_fit: bool = False) -> None:
        self._sizes = sizes = blocks.sizes["groups"]
        if len(sizes) < MIN_GROUPS:
            raise TooFewRowsError(
                f"there are too few groups: {len(sizes)}, and a test needs {MIN_GROUPS}. To "
                "test within these very groups, pass their labels as given="
            )
        if len(sizes) < ENOUGH_GROUPS:
            message = (
                f"{len(sizes)} groups can show hardly any dependence, however many rows they have"
            )
            warn(message, FewGroupsWarning)
        # The means of groups of about one size form a band.
        self._by_size = Strata(np.log2(sizes).astype(np.int64))
        self._is_split = np.zeros(len(sizes), bool)
        for block in blocks:
            self._is_split[block.groups.labels] |= block.groups.sizes < sizes[block.groups.labels]
        # A difference within a group mixes rows, and so can have only the whole group's weight.
        if blocks.is_weighted and (has_fit or _weights_vary_within_groups(blocks)):
            self.innovation_share = 0

    def innovations(
        self, features: PerBlock, blocks: Blocks, like: PerBlock | None = None
    ) -> PerBlock:
        """Whiten a random intercept: take 1 − √(σ²/(σ² + mτ²)) of the mean from a group of m rows.

        σ² and τ² are the variances within and between groups, from a one-way analysis of variance.
        """
        model = like or features
        sums, counts = blocks.sums_by("groups", model)
        means, n = sums / np.maximum(counts, 1), counts.sum(axis=-1)
        between, n_groups = (sums * means).sum(axis=-1), np.count_nonzero(counts, axis=-1)
        within = np.maximum(blocks.sum(lambda block: _sum_of_squares(model(block))) - between, 0)
        sigma = within / np.maximum(n - n_groups, 1) + 1e-12
        usual = np.maximum(n - (counts * counts).sum(axis=-1) / np.maximum(n, 1), 1)
        tau = np.maximum(between - (n_groups - 1) * sigma, 0) / usual
        shares = 1 - 1 / np.sqrt(1 + counts * (tau / sigma).astype(means.dtype)[:, None])
        if like:
            means = blocks.sums_by("groups", features)[0] / np.maximum(counts, 1)
        # Where a column is constant within groups, their levels are all that it has.
        return blocks.less("groups", features, shares * means * (within > 1e-4 * between)[:, None])

    def innovations_of_values(self, values: PerBlock, scores: PerBlock, blocks: Blocks) -> PerBlock:
        """Use normal scores, so that no outlier moves its whole group."""

        def normal_scores(columns: Floats) -> Floats:
            found = special.ndtri(uniform_ranks(columns))
            counts = np.maximum(np.count_nonzero(found == found, axis=1), 1)
            return np.asarray(found - (np.nansum(found, axis=1) / counts)[:, None])

        return self.innovations(blocks.mapped(values, normal_scores), blocks)

    def confirms_independence(self, grid: BandedCells, null_means: Floats, level: float) -> Flags:
        """Rows may depend on one another within groups whose means are ordinary, as in a cycle."""
        cells, count = grid.cells, len(self._sizes)
        leading = np.ix_(cells.x.features.leading, cells.y.features.leading)
        # A true dependence adds T/G to the sum of the terms' squares.
        means = (null_means - cells.values / count)[leading]
        limit = special.chdtri(count, 4 * level) / count
        is_usual = means <= limit * (cells.if_independent * cells.overlap)[leading]
        is_serial = np.logical_or.outer(_is_serial(cells.x, level), _is_serial(cells.y, level))
        return np.asarray(is_usual & ~is_serial)

    def unit_sums(self, values: PerBlock, blocks: Blocks) -> Floats:
        return blocks.sums_by("groups", values)[0]

    def spectrum(self, moments: Moments) -> Spectrum:
        features, by_size, count = moments.features, self._by_size, len(self._sizes)
        sums = features.blocks.sums_by("groups", features.values)[0]
        between = (sums / np.sqrt(self._sizes).astype(sums.dtype))[:, by_size.order]
        # Centring has taken one degree of freedom from the means.
        found = Spectrum.of(moments, between, by_size.starts, by_size.sizes * (1 - 1 / count))
        # The last band is all that lies within the groups.
        n_within = moments.n_rows - count
        within = np.maximum(moments.energy - found.energies.sum(axis=1), 0) * (n_within > 0)
        grams = [
            np.concatenate([own, (whole - own.sum(axis=1))[:, None] * (n_within > 0)], axis=1)
            for own, whole in zip(found.grams, moments.grams, strict=True)
        ]
        sizes = np.append(found.sizes, max(n_within, 1e-9))
        return Spectrum(moments, sizes, np.column_stack([found.energies, within]), grams)

    def null_means(self, grid: BandedCells) -> Floats:
        cells, count = grid.cells, len(self._sizes)
        means = self._squared_terms(cells) + 1e-30
        # For one feature a side, u = z²/G gives Student's t, whose normal equivalent is about
        # −(G − 1.5)·ln(1 − u). It holds for terms of any spreads (Ibragimov and Müller, 2010).
        u = np.clip(cells.values / (count * means), 1e-9, 1 - 1e-6)
        is_single = np.outer(cells.x.features.sizes == 1, cells.y.features.sizes == 1)
        means = np.where(is_single, means * u / np.log1p(-u) * (count / (1.5 - count)), means)
        # Rare values that happen never to meet leave only small terms, all of one sign.
        factor = grid.weighting.factor
        usual = grid.by_bands * np.minimum(factor, 1)
        usual += cells.if_independent * np.maximum(factor - 1, 0)
        means = np.maximum(means, SECOND_ESTIMATE_SHARE * usual * cells.overlap)
        return np.asarray(means * grid.leverage_factor)

    def _squared_terms(self, cells: Cells) -> Floats:
        """Return Σ‖AᵀB‖² over the groups. One that lies in several blocks is squared at the end."""
        x, y, shape = cells.x.features, cells.y.features, cells.cross.shape
        n_split, slots = int(self._is_split.sum()), self._is_split.cumsum() - 1
        advice = "sort the file by its groups, or test fewer columns at a time"
        check_memory(4 * n_split * cells.cross.size, f"{n_split:,} scattered groups", advice)
        total, squares = np.zeros(cells.values.shape), np.zeros(shape)
        split_terms = np.zeros((n_split, *shape), np.float32)
        for block in cells.blocks:
            a, b = x.values(block), y.values(block)
            for stack in block.groups.stacks:
                labels = block.groups.labels[block.groups.codes[stack[:, 0]]]
                is_small = stack.shape[1] < SMALL_GROUP and not self._is_split[labels].any()
                per_group = stack.shape[1] * sum(shape) + cells.cross.size * (not is_small)
                step = max(TERM_VALUES // per_group, 512 * is_small, 1)
                for part in (slice(start, start + step) for start in range(0, len(stack), step)):
                    left, right = _gathered(a, stack[part]), _gathered(b, stack[part])
                    if is_small:
                        total += _over_pairs_of_rows(cells, left, right)
                        continue
                    terms = left.transpose(1, 0, 2) @ right.transpose(1, 2, 0)
                    if (is_split := self._is_split[labels[part]]).any():
                        split_terms[slots[labels[part][is_split]]] += block.times * terms[is_split]
                        terms = terms[~is_split]
                    squares += np.einsum("gij,gij->ij", terms, terms)
        squares += np.einsum("gij,gij->ij", split_terms, split_terms)
        return total + cells.by_cell(squares)


def _weights_vary_within_groups(blocks: Blocks) -> bool:
    sums, sizes = blocks.sums_by("groups", lambda b: np.array([b.row_weights, b.row_weights**2]))
    return bool((sizes[0] * sums[1] > (1 + 1e-9) * sums[0] ** 2).any())


def _sum_of_squares(features: Floats) -> Floats:
    sums = np.einsum("ij,ij->i", features, features)
    return np.asarray(
        np.nansum(features * features, axis=1) if np.isnan(sums).any() else sums, float
    )


def _gathered(features: Floats32, stack: Indices) -> Floats32:
    """Return an array of shape (features, groups, rows), with 0 where a group has ended."""
    found = features.take(stack, axis=1, mode="clip")
    if stack[:, -1].max() == features.shape[1]:
        found *= stack < features.shape[1]
    return found


def _over_pairs_of_rows(cells: Cells, left: Floats32, right: Floats32) -> Floats:
    """A group's ‖AᵀB‖² is also the sum of (aᵢ·aⱼ)(bᵢ·bⱼ) over all pairs of its rows."""
    total, size = np.zeros(cells.values.shape), left.shape[2]
    for shift in range(size):
        p, q = (
            side.features.by_group(
                (own[..., shift:] * own[..., : size - shift]).reshape(len(own), -1)
            )
            for side, own in ((cells.x, left), (cells.y, right))
        )
        total += (2 if shift else 1) * (p @ q.T)
    return total


def _is_serial(side: Moments, level: float) -> Flags:
    features = side.features

    def scores_by_group(block: Block) -> Floats32:
        return features.values(block)[features.starts[features.leading]][:, block.groups.order]

    # The correlation of each row with the next, with a variance that allows for rare values.
    scores = features.blocks.first(scores_by_group)
    products, squares = scores[:, 1:] * scores[:, :-1], _sum_of_squares(scores)
    variances = np.maximum(_sum_of_squares(products), squares**2 / scores.shape[1])
    return np.asarray(products.sum(axis=1) ** 2 > special.chdtri(1, level) * variances)
