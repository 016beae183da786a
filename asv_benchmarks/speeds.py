"""Run the benchmarks that docs/performance.md rests on, and write docs/performance.csv."""

import argparse
import csv
import importlib
import itertools
import multiprocessing
import re
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

DATA_FILE = Path(__file__).parents[1] / "docs" / "performance.csv"
# Each is a module, a class, and some of its methods.
BENCHMARKS = (
    "correlations BesideCorrelations track_cost_over_peer",
    "correlations TwoThreads track_speedup",
    "correlations TopPairs time_top_pairs",
    "throughput Report time_report track_megabytes_of_the_page",
    "designs Rows track_cost_over_plain track_pairwise_cost_over_plain",
    "designs Rows track_default_cost_over_plain track_pairwise_default_cost_over_plain",
    "conditional Given track_speedup_over_rcit",
    "conditional Discovery track_f1 track_f1_of_rcit track_speedup_over_rcit",
    "conditional DiscreteDiscovery track_f1 track_f1_of_gsq track_time_over_gsq",
    "engine Engine track_speedup_over_numpy track_share_of_the_binding_limit",
    "engine Shapes track_speedup_over_numpy",
    "throughput SmallCall track_speedup_over_numpy",
    "baselines ExactHSIC track_speedup_over_hyppo track_extra_megabytes_at_50000_rows",
    "tuning TunedTest track_speedup_over_hyppo",
    "general Large track_extra_megabytes",
    "engine Memory track_extra_memory",
    "throughput Large track_bytes_for_each_pair_of_10000_columns",
    "streams Stream peakmem_independence_stream",
    "streams Files track_cost_over_bare_read_and_test track_peak_megabytes_at_four_times_the_cap",
)


def _benchmark(module: str, name: str) -> type:
    return getattr(importlib.import_module(f"asv_benchmarks.benchmarks.{module}"), name)


def _cases(benchmark: type) -> list[tuple]:
    params = getattr(benchmark, "params", None)
    if params is None:
        return [()]
    is_grid = isinstance(params[0], list | tuple)
    return list(itertools.product(*(params if is_grid else [params])))


def measure(module: str, name: str, methods: list[str], case: tuple) -> dict[str, float]:
    """Call the methods as asv does. A timed one also gives the peak memory of its process."""
    benchmark, found = _benchmark(module, name)(), {}
    arguments = (benchmark.setup_cache(), *case) if hasattr(benchmark, "setup_cache") else case
    getattr(benchmark, "setup", lambda *_: None)(*arguments)
    for method in methods:
        start, (kind, quantity) = time.perf_counter(), method.split("_", 1)
        value = getattr(benchmark, method)(*arguments)
        if kind == "track":
            found[quantity] = value
        else:
            found["seconds"] = time.perf_counter() - start
            found["peak_megabytes"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024e-6
    getattr(benchmark, "teardown", lambda *_: None)(*arguments)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(prog="make speeds ARGS=...", description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for module.Class/case")
    only, context = parser.parse_args().only, multiprocessing.get_context("spawn")
    lines = DATA_FILE.read_text(encoding="utf-8").splitlines() if only else []
    figures = {tuple(row[:3]): row[3] for row in csv.reader(lines[1:])}
    for module, name, *methods in map(str.split, BENCHMARKS):
        for case in _cases(_benchmark(module, name)):
            key = f"{module}.{name}", "; ".join(map(str, case))
            if not re.search(only, "/".join(key)):
                continue
            # A fresh process, so that no case inherits another's memory.
            with ProcessPoolExecutor(1, context) as pool:
                found = pool.submit(measure, module, name, methods, case).result()
            figures |= {(*key, quantity): f"{value:.3g}" for quantity, value in found.items()}
            print(*key, found, flush=True)
            with DATA_FILE.open("w", encoding="utf-8", newline="") as file:
                writer = csv.writer(file, lineterminator="\n")
                writer.writerow(["benchmark", "case", "quantity", "value"])
                writer.writerows((*own, value) for own, value in figures.items())


if __name__ == "__main__":
    main()
