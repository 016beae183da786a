"""Instruction sets, threads, signals, forks and memory."""

import math
import multiprocessing
import signal
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from fsic_fast import NFSICAccumulator, nfsic, show_config
from fsic_fast._core import _runtime
from fsic_fast._core._threads import cpu_quota

from .helpers import assert_same_estimates, problem, run_python

KERNEL_TESTS = [
    "tests/test_engine.py",
    "tests/test_pvalues.py",
    "tests/test_search.py",
    "tests/test_kernels.py",
    "tests/test_baselines.py",
    "tests/test_independence_test.py",
    "tests/test_pairwise.py",
]
AGAINST_FORMULAS = "test_engine or (test_kernels and not default and not never_made) or match"


@pytest.mark.parametrize("target", _runtime.supported_targets()[:-1])
def test_lower_instruction_sets(target):
    shown = run_python("-c", "import fsic_fast; fsic_fast.show_config()", FSIC_FAST_SIMD=target)
    assert f"instruction set: {target}" in shown
    run_python("-m", "pytest", "-qx", *KERNEL_TESTS, "-k", AGAINST_FORMULAS, FSIC_FAST_SIMD=target)


def test_unknown_instruction_set_is_refused():
    with pytest.raises(AssertionError, match="FSIC_FAST_SIMD must be one of"):
        run_python("-c", "import fsic_fast", FSIC_FAST_SIMD="sse9")


def test_show_config(capsys):
    show_config()
    assert f"instruction set: {_runtime.active_target()}" in capsys.readouterr().out


def test_subnormals_still_work_after_import():
    assert np.float64(5e-324) * 2 > 0


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "150000 100000"}, 2),
        ({"cpu.max": "max 100000"}, math.inf),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, math.inf),
        ({}, math.inf),
    ],
)
def test_cgroup_quota(tmp_path, files, expected):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    assert cpu_quota(tmp_path) == expected


def threaded_statistic():
    x, y, locations = problem(200_000)
    return nfsic(x, y, locations=locations, workers=2).statistic


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_child_does_not_hang():
    in_parent = threaded_statistic()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(threaded_statistic).get(timeout=60) == in_parent


def test_ctrl_c_stops_an_update_and_leaves_the_accumulator_unchanged():
    x, y, locations = problem(dx=1)
    accumulator = NFSICAccumulator(locations).update(x, y)
    before = accumulator.result()
    endless = np.broadcast_to(0.5, 10**10)
    # The timer's thread can run only because the update releases the GIL.
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        accumulator.update(endless, endless)
    assert_same_estimates(accumulator.result(), before, tolerance=0)


def test_threads_may_share_an_accumulator():
    x, y, locations = problem(40_000)
    shared = NFSICAccumulator(locations)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(shared.update, np.split(x, 200), np.split(y, 200)))
    assert_same_estimates(shared.result(), nfsic(x, y, locations=locations))


@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        lambda a: np.asfortranarray(a, dtype=np.float32),
        lambda a: a.astype(np.float16),
        lambda a: a.astype(">f8"),
        lambda a: a.astype(np.int8),
        pd.DataFrame,
        lambda a: pd.DataFrame(a).astype({0: "Float32"}),
    ],
)
@pytest.mark.parametrize("nan_policy", ["raise", "omit"])
def test_the_input_is_not_copied(convert, nan_policy):
    x, y, locations = problem(1_000_000, 4)
    x = convert(x)
    tracemalloc.start()
    nfsic(x, y, locations=locations, nan_policy=nan_policy)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6
