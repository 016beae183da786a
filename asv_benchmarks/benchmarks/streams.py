"""Data larger than memory: streams and files."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

import fsic_fast as ff

from .common import best_times, gaussian_problem

BATCH_ROWS = 100_000
MEMORY_CAP = 512 * 2**20
UNDER_THE_CAP = """
import os, resource, sys
# pyarrow's own allocator reserves addresses that it never uses, and the limit counts them.
os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"
resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[2]),) * 2)
import fsic_fast
result = fsic_fast.io.nfsic(sys.argv[1], ["a", "b", "c"], "y", rng=0)
# Not getrusage, whose peak includes the parent's.
peak = open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
print(result.n_train + result.n_samples, peak)
"""


def make_table(n: int) -> pa.Table:
    x, y, _ = gaussian_problem(n, 3, 1)
    return pa.table([*x.T, y[:, 0]], ["a", "b", "c", "y"])


def write_copies(table: pa.Table, path: Path, n_bytes: int) -> int:
    """Write the table again and again until the file has `n_bytes`; return its rows."""
    n_rows = 0
    plain = partial(parquet.ParquetWriter, use_dictionary=False)
    with (csv.CSVWriter if path.suffix == ".csv" else plain)(path, table.schema) as writer:
        while not n_rows or path.stat().st_size < n_bytes:
            writer.write_table(table)
            n_rows += len(table)
    return n_rows


class Stream:
    params = (10**7, 10**9)
    param_names = ("rows",)
    timeout = 900

    def peakmem_generated_stream(self, n: int) -> None:
        rng = np.random.default_rng(0)
        ff.nfsic_stream((tuple(rng.random((2, BATCH_ROWS))) for _ in range(n // BATCH_ROWS)), rng=0)

    def peakmem_independence_stream(self, n: int) -> None:
        rng = np.random.default_rng(0)
        ff.independence_stream(tuple(rng.random((2, BATCH_ROWS))) for _ in range(n // BATCH_ROWS))


class Batches:
    """A million rows, in batches of 10,000."""

    def setup(self) -> None:
        x, y, self.locations = gaussian_problem(10**6, 1, 1)
        self.batches = list(zip(np.split(x, 100), np.split(y, 100), strict=True))

    def time_stream(self) -> None:
        ff.nfsic_stream(self.batches, locations=self.locations, workers=1)

    def time_dask(self) -> None:
        import dask.array as da

        x, y = (da.concatenate(side) for side in zip(*self.batches, strict=True))
        ff.dask.nfsic(x, y, locations=self.locations)


class Files:
    params = ("csv", "parquet")
    param_names = ("format",)
    timeout = 900

    def setup(self, suffix: str) -> None:
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name, f"table.{suffix}")
        self.locations = gaussian_problem(10, 3, 1)[2]
        write_copies(make_table(3_000_000), self.path, 0)

    def teardown(self, suffix: str) -> None:
        self.folder.cleanup()

    def time_file(self, suffix: str) -> None:
        ff.io.nfsic(self.path, ["a", "b", "c"], "y", locations=self.locations, workers=1)

    def track_cost_over_bare_read_and_test(self, suffix: str) -> float:
        pa.set_cpu_count(1)
        read = partial(csv.read_csv if suffix == "csv" else parquet.read_table, self.path)
        x, y, _ = gaussian_problem(3_000_000, 3, 1)
        in_memory = partial(ff.nfsic, x, y, locations=self.locations, workers=1)
        ours, reading, testing = best_times(
            partial(self.time_file, suffix), read, in_memory, rounds=7
        )
        return ours / (reading + testing)

    def track_peak_megabytes_at_four_times_the_cap(self, suffix: str) -> float:
        n_rows = write_copies(make_table(10**6), self.path, 4 * MEMORY_CAP)
        command = sys.executable, "-c", UNDER_THE_CAP, self.path, str(MEMORY_CAP)
        n_read, kilobytes = map(int, subprocess.check_output(command).split())
        if n_read != n_rows:
            raise RuntimeError(f"read {n_read} of {n_rows} rows")
        return kilobytes * 1024 / 1e6
