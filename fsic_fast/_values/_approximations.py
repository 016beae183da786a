"""Finite features whose inner products approximate a kernel."""

import numpy as np

from fsic_fast._input._tables import rows_per_block
from fsic_fast._typing import Block, Floats
from fsic_fast._values._features import Features, project
from fsic_fast._values._kernel_base import Kernel

MAX_COMPONENTS = 2048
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


def nystrom(kernel: Kernel, landmarks: Floats) -> tuple[Features, Floats]:
    """Return k(·, landmarks), and the basis that turns those values into Nyström features."""
    kernel._check_is_kernel(landmarks)
    features = kernel._at(landmarks)
    gram = features.evaluate(landmarks, 1)
    if not np.isfinite(gram).all():
        raise ValueError("the kernel overflows: the values are too large for its scale")
    values, vectors = np.linalg.eigh(gram)
    kept = values > NYSTROM_TOLERANCE * np.abs(values).max()
    return features, (vectors[:, kept] / np.sqrt(values[kept])).T
