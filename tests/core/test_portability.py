"""The micro-kernels for targets that this CPU lacks, against the baseline that others test."""

import shutil
import subprocess

import numpy as np
import pytest

from tests.helpers import ROOT, sampled

# Name: (compiler, doubles in a vector, emulator).
TARGETS = {
    "baseline": ("cc", 2, None),
    "no vectors": ("cc", 1, None),
    "eight lanes without AVX-512": ("cc", 8, None),
    "aarch64": ("aarch64-linux-gnu-gcc", 2, "qemu-aarch64"),
}


def results(name, folder):
    compiler, lanes, emulator = TARGETS[name]
    for tool in filter(None, (compiler, emulator)):
        if not shutil.which(tool):
            pytest.skip(f"needs {tool}")
    flags = ["-O3", "-static"] if emulator else ["-O1"]
    flags += ["-ffp-contract=fast", "-Wno-psabi", f"-DFSIC_LANES={lanes}", f"-I{ROOT / 'csrc'}"]
    program = folder / "dump"
    subprocess.run(
        [compiler, *flags, ROOT / "tests/dump_kernels.c", "-o", program, "-lm"], check=True
    )
    return np.frombuffer(subprocess.check_output([*filter(None, [emulator]), program]))


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    return results("baseline", tmp_path_factory.mktemp("baseline"))


@pytest.mark.parametrize("name", sampled(list(TARGETS)[1:]))
def test_every_kernel_agrees_with_the_baseline(name, baseline, tmp_path):
    assert np.isfinite(baseline).all()
    assert len(np.unique(baseline)) > 20_000
    actual, n_float32 = results(name, tmp_path), 16
    np.testing.assert_allclose(actual[:-n_float32], baseline[:-n_float32], rtol=1e-8, atol=1e-12)
    np.testing.assert_allclose(actual[-n_float32:], baseline[-n_float32:], atol=1e-6)
