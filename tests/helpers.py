"""Inputs and checks that several test files share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fsic_fast import Gaussian, Locations

from . import reference

ROOT = Path(__file__).parents[1]


def problem(n=500, dx=2, dy=1, n_locations=5, seed=0, strength=0.3):
    """Weakly dependent rows, and locations with median-like widths."""
    rng = np.random.default_rng(seed)
    x, y = rng.standard_normal((n, dx)), rng.standard_normal((n, dy))
    y[:, 0] += strength * x[:, 0]
    v, w = rng.standard_normal((n_locations, dx)), rng.standard_normal((n_locations, dy))
    return x, y, Locations(v, w, Gaussian(dx**0.5), Gaussian(dy**0.5))


def reference_features(x, y, locations):
    return (
        reference.gaussian(locations.v, x, locations.kernel_x.bandwidth),
        reference.gaussian(locations.w, y, locations.kernel_y.bandwidth),
    )


def assert_close(actual, expected, tolerance=1e-10):
    """Compare relative to the largest entry, since single entries may cancel to 0."""
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def assert_same_estimates(first, second, tolerance=1e-10):
    assert first.n_samples == second.n_samples
    assert_close(first.witness, second.witness, tolerance)
    assert_close(first.covariance, second.covariance, tolerance)
    assert_close(first.zscores, second.zscores, tolerance)


def assert_size(pvalues, alpha):
    limit = 1.2 * alpha + 2 * np.sqrt(alpha * (1 - alpha) / len(pvalues))
    assert np.mean(np.asarray(pvalues) <= alpha) <= limit


def sampled(cases):
    """Mark two cases in three as slow, so that `make test` runs a sample of a long test."""
    return [
        pytest.param(case, marks=[pytest.mark.slow] if i % 3 else [])
        for i, case in enumerate(cases)
    ]


def run_python(*arguments, **environment):
    """Run a fresh interpreter in the project's root, and return what it printed."""
    done = subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | environment,
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
