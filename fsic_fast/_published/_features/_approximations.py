"""Finite features whose inner products approximate a kernel."""

from typing import Literal

import numpy as np

from fsic_fast._data._outliers import origin_among
from fsic_fast._data._pair import MIN_ROWS, Pair
from fsic_fast._data._tables import Table, rows_per_block
from fsic_fast._published._features._kernel_base import Kernel
from fsic_fast._published._features._kernels import KernelLike
from fsic_fast._published._features._maps import (
    Features,
    KernelFeatures,
    ProjectedFeatures,
    project,
)
from fsic_fast._published._features._random_locations import draw_side
from fsic_fast._published._features._whitening import principal_whitener
from fsic_fast._typing import Block, Floats

# Eigenvalues of the landmarks' kernel matrix under this share of the largest are dropped.
NYSTROM_TOLERANCE = 1e-10


class FourierFeatures:
    """√(2/D)·cos(ωᵀ(x − centre) + phase), for D random frequencies (Rahimi and Recht)."""

    def __init__(
        self, kernel: Kernel, centre: Floats, count: int, rng: np.random.Generator
    ) -> None:
        self.count, self.max_rows = count, rows_per_block(max(count, len(centre)))
        self.centre, self.phases = centre, rng.uniform(0, 2 * np.pi, count)
        self.frequencies = kernel._frequencies(len(centre), count, rng)

    def evaluate(self, block: Block, n_threads: int) -> Floats:
        angles = project(block, self.centre, self.frequencies)
        angles += self.phases
        with np.errstate(invalid="ignore"):
            np.cos(angles, out=angles)
        angles *= np.sqrt(2 / self.count)
        return angles.T


def nystrom(kernel: Kernel, landmarks: Floats) -> tuple[KernelFeatures, Floats]:
    """Return k(·, landmarks), and the basis that turns those values into Nyström features."""
    kernel._check_is_kernel(landmarks)
    features = kernel._at(landmarks)
    gram = features.evaluate(landmarks, 1)
    if not np.isfinite(gram).all():
        raise ValueError("the kernel overflows: the values are too large for its scale")
    return features, principal_whitener(gram, NYSTROM_TOLERANCE)


def draw_features(
    pair: Pair,
    kernels: tuple[KernelLike | None, KernelLike | None],
    approximation: Literal["nystrom", "fourier"],
    count: int,
    rng: np.random.Generator,
) -> tuple[Features, Features]:
    """Draw each side's features from that side alone, so that permuting is an exact null."""

    def draw(table: Table, kernel: KernelLike | None, own_rng: np.random.Generator) -> Features:
        if approximation == "nystrom":
            landmarks, kernel = draw_side(pair, table, min(count, pair.n_samples), kernel, own_rng)
            return ProjectedFeatures(*nystrom(kernel, landmarks))
        centres, kernel = draw_side(pair, table, MIN_ROWS, kernel, own_rng)
        return FourierFeatures(kernel, origin_among(centres), count, own_rng)

    rng_x, rng_y = map(np.random.default_rng, rng.integers(2**63, size=2))
    return draw(pair.x, kernels[0], rng_x), draw(pair.y, kernels[1], rng_y)
