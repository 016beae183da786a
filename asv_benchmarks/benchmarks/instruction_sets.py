"""The targets of `nfsic` against NumPy, with the best instructions and with both held to AVX2."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

import numpy as np

from fsic_fast._core._runtime import supported_targets

from . import engine, throughput

# Name: (J, the columns of each side).
MANY_LOCATIONS = {
    f"J={n_locations}, {d}+{d}": (n_locations, d)
    for n_locations, d in [(100, 1), (100, 12), (100, 300), (100, 2000), (256, 12), (256, 300)]
}
CASES = [*engine.SHAPES, *MANY_LOCATIONS, "1,000 rows"]


def speedup_over_numpy(case: str) -> float:
    if case in MANY_LOCATIONS:
        return engine.Shapes().track_speedup_over_numpy(*MANY_LOCATIONS[case])
    if case in engine.SHAPES:
        benchmark = engine.Engine()
        benchmark.setup(case)
        return benchmark.track_speedup_over_numpy(case)
    return throughput.SmallCall().track_speedup_over_numpy(None)


def held_to_avx2() -> dict[str, str]:
    """Return the variables that keep our kernels, OpenBLAS and NumPy's loops from AVX-512."""
    found = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    wider = [name for name in found if name.startswith(("AVX512", "X86_V4"))]
    return {
        "FSIC_FAST_SIMD": "avx2",
        "OPENBLAS_CORETYPE": "Haswell",
        "NPY_DISABLE_CPU_FEATURES": " ".join(wider),
    }


def in_new_process(measure: Callable[[str], float], case: str, instructions: str) -> float:
    """All three libraries choose their instructions on import."""
    module = measure.__module__.rpartition(".")[2]
    code = f"from benchmarks import {module}\nprint({module}.{measure.__name__}({case!r}))"
    variables = os.environ | (held_to_avx2() if instructions == "avx2" else {})
    folder = Path(__file__).parents[1]
    return float(subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=variables))


class EngineTargets:
    """At J = 10 the targets are 10, 6.5 and 4.5 with AVX2, and 2.5 on 1,000 rows.

    At J = 100 they are 2; at J = 256, 1.5 for 12 columns and 1.3 for 300.
    """

    params: ClassVar = [CASES, ["best", "avx2"]]
    param_names = ("case", "instructions")
    timeout = 300

    def setup(self, case: str, instructions: str) -> None:
        if instructions == "avx2" and "avx2" not in supported_targets():
            raise NotImplementedError  # asv skips the benchmark

    def track_speedup_over_numpy(self, case: str, instructions: str) -> float:
        return in_new_process(speedup_over_numpy, case, instructions)
