"""Holds a change that should alter no result: record before it, and compare after it.

python -m asv_benchmarks.validation.golden record results.json
python -m asv_benchmarks.validation.golden compare results.json
"""

import argparse
import json
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from scipy import sparse, stats

import fsic_fast as ff

TOLERANCE = 1e-9
FIELDS = ("statistic", "log_pvalue", "n_samples", "n_omitted", "method", "n_train", "df")
FIELDS += ("zscores", "importance_x", "kind", "columns", "qvalue", "effect_size", "reasons")
FIELDS += ("direction", "lag", "effective_rows")
PERMUTE = stats.PermutationMethod(n_resamples=99)
IN_MEMORY: dict[str, Callable[..., Any]] = {
    "nfsic": ff.nfsic,
    "nfsic, random": partial(ff.nfsic, locations="random"),
    "nfsic, published": partial(ff.nfsic, locations="random", whiten="sample", reg=1e-8),
    "nfsic, many": partial(ff.nfsic, locations="random", n_locations=60),
    "nfsic, permuted": partial(ff.nfsic, train_size=0.2, whiten="sample", method=PERMUTE),
    "fsic": ff.fsic,
    "fsic, tuned": partial(ff.fsic, locations="optimize"),
    "hsic": ff.hsic,
    "hsic, permuted": partial(ff.hsic, kernel_x=ff.Laplacian(3), method=PERMUTE),
    "nystrom": partial(ff.hsic, approximation="nystrom"),
    "fourier": partial(ff.hsic, approximation="fourier", kernel_y=ff.Matern52(1)),
    "rdc": ff.rdc,
    "independence_test": ff.independence_test,
    "pairwise": ff.pairwise,
}


def tables(n: int, rng: np.random.Generator) -> Iterator[tuple[str, Any, Any]]:
    x, noise = rng.standard_normal((n, 6)), rng.standard_normal(n)
    y = 4 / n**0.5 * x[:, 0] ** 2 + noise
    yield "one column", x[:, 0], y
    yield "independent", x[:, 1:], np.c_[y, y**2]
    yield "rare flags", x[:, 0] > 1.8, y > 1.8
    yield "constant", np.ones(n), y
    yield "sparse", sparse.csr_array(np.where(x > 0.5, x, 0)), y
    yield "mixed", mixed_frame(x), y


def mixed_frame(x: Any) -> pd.DataFrame:
    grades = pd.cut(x[:, 2], [-9, -1, 0, 1, 9], labels=["low", "fair", "good", "high"])
    numbers = np.where(x[:, 3] > 2, np.nan, x[:, 0])
    return pd.DataFrame({"a": numbers, "b": np.where(x[:, 1] > 0.3, "up", "down"), "c": grades})


def calls(folder: Path) -> Iterator[tuple[str, Callable[..., Any]]]:
    rng = np.random.default_rng(0)
    for n in (40, 450, 2500, 20_000):
        for name, x, y in tables(n, rng):
            for test, call in IN_MEMORY.items():
                if n <= 2500 or not test.startswith("hsic"):
                    yield f"{test}: {name}, {n}", partial(call, x, y)
    for n in (120, 1500):
        groups, (z, w) = np.arange(n) // 6, rng.standard_normal((2, n))
        options: dict[str, dict[str, Any]] = {
            "series": {"rows": ff.TimeSeries(max_lag=2, period=4)},
            "groups": {"rows": ff.Groups(groups)},
            "given labels": {"given": (groups % 5).astype(str)},
            "given numbers": {"given": np.c_[z, w]},
            "given and groups": {"given": z, "rows": ff.Groups(groups)},
        }
        for name, x, y in tables(n, rng):
            yield f"groupwise: {name}, {n}", partial(ff.groupwise, x, y, groups % 3)
            # The groups' levels, and what is given, show in y.
            y = (y.T + np.sin(2 * z) + w[groups]).T
            for (option, keywords), test in product(
                options.items(), (ff.independence_test, ff.pairwise)
            ):
                yield f"{test.__name__}, {option}: {name}, {n}", partial(test, x, y, **keywords)
    for n in (3000, 70_000):
        frame = mixed_frame(rng.standard_normal((n, 4))).assign(y=rng.standard_normal(n))
        frame.to_parquet(folder / f"{n}.parquet")
        names, lazy = ["a", "b", "c"], dd.from_pandas(frame, npartitions=3)
        batches = [(frame[names][i : i + 9000], frame.y[i : i + 9000]) for i in range(0, n, 9000)]
        given = ff.random_locations(frame[names], frame.y, nan_policy="omit", rng=0)
        sources: dict[str, Callable[..., Any]] = {
            "stream": partial(ff.nfsic_stream, batches),
            "short training": partial(ff.nfsic_stream, batches, n_train=300),
            "file": partial(ff.io.nfsic, folder / f"{n}.parquet", names, "y"),
            "dask": partial(ff.dask.nfsic, lazy[names], lazy.y),
        }
        yield f"independence_stream, {n}", partial(ff.independence_stream, batches)
        for edge, sides in (
            (ff.io, (folder / f"{n}.parquet", names, "y")),
            (ff.dask, (lazy[names], lazy.y)),
        ):
            for test in (edge.independence_test, edge.pairwise):
                yield f"{edge.__name__}.{test.__name__}, {n}", partial(test, *sides)
        for source, call in sources.items():
            for index, locations in enumerate(("optimize", "random", given)):
                yield f"{source}: locations {index}, {n}", partial(call, locations=locations)


def results() -> dict[str, dict[str, Any]]:
    found = {}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for name, call in calls(Path(folder)):
            result = call(nan_policy="omit", rng=1)
            found[name] = {key: getattr(result, key) for key in FIELDS if hasattr(result, key)}
            if isinstance(result, ff.DependenceResult):
                found[name]["interval"] = result.confidence_interval()
                found[name]["regions"] = [region["observed"] for region in result.regions()]
    return dict(json.loads(json.dumps(found, default=np.ndarray.tolist)))


def distance(old: Any, new: Any) -> float:
    """Return the largest difference, relative to values above 1; infinite for unequal text."""
    if isinstance(old, dict) and isinstance(new, dict):
        old, new = sorted(map(list, old.items())), sorted(map(list, new.items()))
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return max(map(distance, old, new), default=0.0)
    if isinstance(old, float) and isinstance(new, float) and np.isfinite([old, new]).all():
        return abs(old - new) / max(1, abs(old))
    return 0.0 if repr(old) == repr(new) else np.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=("record", "compare"))
    parser.add_argument("file", type=Path)
    options, now = parser.parse_args(), results()
    if options.action == "record":
        options.file.write_text(json.dumps(now))
        return
    distances = {
        k: distance(old, now[k]) for k, old in json.loads(options.file.read_text()).items()
    }
    for name, size in distances.items():
        if size > TOLERANCE:
            print(f"{name}: differs by {size:.2g}")
    print(f"{len(distances)} results; the largest difference is {max(distances.values()):.2g}")
    sys.exit(max(distances.values()) > TOLERANCE)


if __name__ == "__main__":
    main()
