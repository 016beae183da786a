"""Instruction sets, threads, signals, forks and memory."""

import math
import multiprocessing
import signal
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from fsic_fast import NFSICAccumulator, nfsic, show_config
from fsic_fast._core import _runtime
from fsic_fast._core._memory import memory_limit
from fsic_fast._core._threads import cpu_quota
from tests.helpers import assert_same_estimates, problem, run_python, sampled

KERNEL_TESTS = [
    "tests/published/test_engine.py",
    "tests/published/test_pvalues.py",
    "tests/published/test_search.py",
    "tests/published/test_kernels.py",
    "tests/published/test_baselines.py",
    "tests/general/test_independence_test.py",
    "tests/general/test_pairwise.py",
]
AGAINST_FORMULAS = (
    "(test_engine or (test_kernels and not default and not never_made) or match) and not test_size"
)


@pytest.mark.parametrize("target", sampled(reversed(_runtime.supported_targets()[:-1])))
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


def proc_folder(folder, files, mounted_branch="/"):
    """Lay out what Linux shows a process in the cgroup /pod/job, with both versions mounted."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text + "\n")
    (folder / "cgroup").write_text("2:cpu,cpuacct:/pod/job\n1:memory:/pod/job\n0::/pod/job\n")
    (folder / "mountinfo").write_text(
        f"30 20 0:30 {mounted_branch} {folder}/v2 rw shared:4 - cgroup2 cgroup2 rw\n"
        f"31 20 0:31 {mounted_branch} {folder}/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
        f"32 20 0:32 {mounted_branch} {folder}/memory rw - cgroup cgroup rw,memory\n"
    )
    return folder


def version_1_quota(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": "100000"}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's paths")
@pytest.mark.parametrize(
    ("files", "mounted_branch", "expected"),
    [
        ({"v2/cpu.max": "150000 100000"}, "/", 2),
        ({"v2/pod/job/cpu.max": "max 100000", "v2/other/cpu.max": "1 1"}, "/", math.inf),
        ({"v2/pod/job/cpu.max": "800000 100000", "v2/pod/cpu.max": "300000 100000"}, "/", 3),
        ({"v2/job/cpu.max": "50000 100000"}, "/pod", 1),
        (version_1_quota("cpu/pod/job", "-1") | version_1_quota("cpu/pod", "300000"), "/", 3),
        (version_1_quota("cpu", "300000"), "/pod/job", 3),
        (version_1_quota("cpu", "-1"), "/", math.inf),
        ({}, "/", math.inf),
    ],
)
def test_cgroup_quota(tmp_path, files, mounted_branch, expected):
    assert cpu_quota(proc_folder(tmp_path, files, mounted_branch)) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's paths")
@pytest.mark.parametrize("name", ["v2/pod/memory.max", "memory/pod/memory.limit_in_bytes"])
def test_memory_limit_of_a_parent_cgroup(tmp_path, name):
    files = {name: "5000", "v2/pod/job/memory.max": "max"}
    assert memory_limit(proc_folder(tmp_path, files)) == 5000


def test_no_cgroups_mean_no_quota(tmp_path):
    assert cpu_quota(tmp_path) == math.inf


LIMITS_IN_TILES = """
import numpy as np, scipy.linalg, threadpoolctl, fsic_fast
from fsic_fast._general._sums._tiles import TileSummer

# OpenMP's limit binds one thread, as MKL's does, so here it counts as a BLAS.
threadpoolctl.OpenMPController.user_api = "blas"
blas, cross, inside = threadpoolctl.ThreadpoolController(), TileSummer._cross, set()

def limits():
    return [each["num_threads"] for each in blas.info()]

def watched(*arguments):
    inside.update(limits())
    return cross(*arguments)

TileSummer._cross, before = watched, limits()
fsic_fast.pairwise(np.random.default_rng(0).random((50, 300)), workers=2)
print(inside, limits() == before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs GNU OpenMP")
def test_blas_is_limited_in_every_thread_and_then_restored():
    assert run_python("-c", LIMITS_IN_TILES, OMP_NUM_THREADS="2") == "{1} True\n"


def threaded_statistic():
    x, y, locations = problem(200_000)
    return nfsic(x, y, locations=locations, workers=2).statistic


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_child_does_not_hang():
    in_parent = threaded_statistic()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(threaded_statistic).get(timeout=60) == in_parent


IMPORT_AFTER_FORK = """
import ctypes, multiprocessing

def child():
    from tests.core.test_runtime import threaded_statistic
    return threaded_statistic()

# Start OpenMP's pool, as another library's parallel loop would.
body = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
ctypes.CDLL("libgomp.so.1").GOMP_parallel(body, None, 2, 0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(child).get(timeout=60))
"""


@pytest.mark.skipif(sys.platform != "linux" or not _runtime.HAS_OPENMP, reason="needs GNU OpenMP")
def test_import_in_a_child_whose_parent_used_openmp():
    assert float(run_python("-c", IMPORT_AFTER_FORK)) == threaded_statistic()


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
