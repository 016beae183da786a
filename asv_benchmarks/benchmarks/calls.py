"""One time for each public call, on a mixed table. A test checks that none is left out."""

import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from io import BytesIO, StringIO
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy import stats

import fsic_fast as ff
from fsic_fast._cli._main import main

N_ROWS, N_FEW_ROWS, N_BATCHES = 100_000, 2000, 10
ONE_THREAD = {"rng": 0, "workers": 1}
PERMUTE = stats.PermutationMethod(n_resamples=199)


def make_data(folder: str) -> SimpleNamespace:
    import dask.dataframe as dd

    rng = np.random.default_rng(0)
    a, b, e = rng.standard_normal((3, N_ROWS))
    labels = pd.Categorical(rng.choice(list("abcde"), N_ROWS))
    table = pd.DataFrame({"a": a, "b": b, "label": labels, "y": a**2 + e})
    table.to_parquet(path := Path(folder, "table.parquet"))
    table[: N_ROWS // 2].to_csv(csv := Path(folder, "table.csv"), index=False)
    x, y, few = table.drop(columns="y"), table.y, table[:N_FEW_ROWS]
    lazy = dd.from_pandas(table, N_BATCHES)
    return SimpleNamespace(
        table=table,
        sides=(x, y),
        few=few,
        few_sides=(x[:N_FEW_ROWS], few.y),
        batches=[(x[i::N_BATCHES], y[i::N_BATCHES]) for i in range(N_BATCHES)],
        file=(path, list(x), "y"),
        csv=csv,
        lazy=lazy,
        lazy_sides=(lazy[list(x)], lazy.y),
        locations=ff.random_locations(x, y, rng=0),
    )


def _accumulate(accumulator: object, data: SimpleNamespace) -> None:
    for x, y in data.batches:
        accumulator.update(x, y, workers=1)
    accumulator.result()


def _render(axes: object) -> None:
    import matplotlib.pyplot as plt

    axes.figure.savefig(BytesIO())
    plt.close(axes.figure)


def _save_and_load(data: SimpleNamespace) -> None:
    accumulators = ff.IndependenceAccumulator(*data.few_sides), ff.NFSICAccumulator(data.locations)
    for saved in (data.locations, *accumulators):
        saved.save(data.csv.with_suffix(".npz"))
        saved.load(data.csv.with_suffix(".npz"))


def _command(data: SimpleNamespace) -> None:
    with redirect_stdout(StringIO()):
        assert main(["screen", str(data.csv)]) == 0


def _discover(data: SimpleNamespace) -> None:
    from causallearn.search.ConstraintBased.PC import pc

    ff.causal.register()
    pc(data.few[["a", "b", "y"]].to_numpy(), indep_test="fsic", show_progress=False)


def _test_a_link(data: SimpleNamespace) -> None:
    """Call the test as PCMCI does, with what it reads of tigramite's frame."""
    array = data.few[["a", "y", "b"]].to_numpy().T
    frame = SimpleNamespace(
        construct_array=lambda *nodes, **_: (array, np.arange(3), nodes[:3], None),
        mask=None,
        var_names=list("ayb"),
    )
    test = ff.causal.tigramite_test()
    test.set_dataframe(frame)
    test.run_test([(0, -1)], [(1, 0)], [(2, -1)], tau_max=1)


CALLS: dict[str, Callable[[SimpleNamespace], object]] = {
    "independence_test": lambda d: repr(ff.independence_test(*d.sides, **ONE_THREAD)),
    "TimeSeries": lambda d: ff.independence_test(*d.few_sides, rows=ff.TimeSeries(3), workers=1),
    "Groups": lambda d: ff.independence_test(
        *d.few_sides, rows=ff.Groups(d.few.index // 20), workers=1
    ),
    "pairwise": lambda d: ff.pairwise(d.table, workers=1),
    "top_pairs": lambda d: ff.top_pairs(d.table, k=3, workers=1),
    "groupwise": lambda d: ff.groupwise(d.table.a, d.table.y, d.table.index % 100, **ONE_THREAD),
    "compare": lambda d: ff.compare(d.table, d.few, **ONE_THREAD),
    "report": lambda d: ff.report(d.few, target="y"),
    "nfsic": lambda d: ff.nfsic(*d.few_sides, **ONE_THREAD),
    "fsic": lambda d: ff.fsic(*d.sides, **ONE_THREAD),
    "hsic": lambda d: ff.hsic(*d.few_sides, **ONE_THREAD),
    "rdc": lambda d: ff.rdc(*d.sides, **ONE_THREAD),
    "random_locations": lambda d: ff.random_locations(*d.sides, rng=0),
    "optimize_locations": lambda d: ff.optimize_locations(*d.few_sides, **ONE_THREAD),
    "independence_stream": lambda d: ff.independence_stream(d.batches, workers=1),
    "nfsic_stream": lambda d: ff.nfsic_stream(d.batches, **ONE_THREAD),
    "IndependenceAccumulator": lambda d: _accumulate(ff.IndependenceAccumulator(*d.batches[0]), d),
    "NFSICAccumulator": lambda d: _accumulate(ff.NFSICAccumulator(d.locations), d),
    "io.independence_test": lambda d: ff.io.independence_test(*d.file, **ONE_THREAD),
    "io.nfsic": lambda d: ff.io.nfsic(*d.file, **ONE_THREAD),
    "io.pairwise": lambda d: ff.io.pairwise(d.file[0], workers=1),
    "io.read_batches": lambda d: list(ff.io.read_batches(*d.file)),
    "dask.independence_test": lambda d: ff.dask.independence_test(*d.lazy_sides, rng=0),
    "dask.nfsic": lambda d: ff.dask.nfsic(*d.lazy_sides, rng=0),
    "dask.pairwise": lambda d: ff.dask.pairwise(d.lazy),
    "causal.register": _discover,
    "causal.dowhy_test": lambda d: ff.causal.dowhy_test(d.few.a, d.few.y, d.few.b),
    "causal.pgmpy_test": lambda d: ff.causal.pgmpy_test(d.few)("a", "y", ["b"]),
    "causal.tigramite_test": _test_a_link,
    "sklearn.DependenceSelector": lambda d: ff.sklearn.DependenceSelector().fit(*d.few_sides),
    "sklearn.nfsic_score": lambda d: ff.sklearn.nfsic_score(*d.sides),
    "plot.dependence": lambda d: _render(ff.plot.dependence(ff.independence_test(*d.few_sides))),
    "plot.matrix": lambda d: _render(ff.plot.matrix(ff.pairwise(d.few))),
    "plot.witness": lambda d: _render(ff.plot.witness(*d.few_sides, ff.nfsic(*d.few_sides, rng=0))),
    "datasets.make_sg": lambda d: ff.datasets.make_sg(N_ROWS, rng=0),
    "datasets.make_sin": lambda d: ff.datasets.make_sin(N_ROWS, rng=0),
    "datasets.make_gsign": lambda d: ff.datasets.make_gsign(N_ROWS, rng=0),
}
# Methods, options and inputs that take another path.
CALLS |= {
    "permutations": lambda d: ff.independence_test(*d.few_sides, method=PERMUTE, **ONE_THREAD),
    "given": lambda d: ff.independence_test(d.few.a, d.few.y, given=d.few.b, workers=1),
    "weights": lambda d: ff.independence_test(*d.few_sides, weights=d.few.b**2, workers=1),
    "counts": lambda d: ff.independence_test(*d.few_sides, counts=d.few.index, workers=1),
    "pairwise, given": lambda d: ff.pairwise(d.few, given=d.few.label, workers=1).to_frame(),
    "pairwise, rows": lambda d: ff.pairwise(d.few, rows=ff.TimeSeries(3), workers=1).to_frame(),
    "where": lambda d: ff.nfsic(*d.sides, locations=d.locations, workers=1).where(),
    "hsic, nystrom": lambda d: ff.hsic(*d.sides, approximation="nystrom", **ONE_THREAD),
    "hsic, fourier": lambda d: ff.hsic(*d.sides, approximation="fourier", **ONE_THREAD),
    "save and load": _save_and_load,
    "command line, CSV": _command,
}


class PublicCalls:
    params = tuple(CALLS)
    param_names = ("call",)

    def setup(self, name: str) -> None:
        self.folder = tempfile.TemporaryDirectory()
        self.data = make_data(self.folder.name)
        CALLS[name](self.data)

    def teardown(self, name: str) -> None:
        self.folder.cleanup()

    def time_call(self, name: str) -> None:
        CALLS[name](self.data)


class Kernels:
    params = ("Gaussian", "FullGaussian", "Laplacian", "Matern52", "Polynomial")
    param_names = ("kernel",)

    def setup(self, name: str) -> None:
        self.x, self.y = ff.datasets.make_sg(N_ROWS, n_features=3, rng=0)
        kernel = getattr(ff, name)(np.eye(3) if name == "FullGaussian" else 2)
        self.locations = ff.Locations(self.x[:10], self.y[10:20], kernel, kernel)

    def time_nfsic(self, name: str) -> None:
        ff.nfsic(self.x, self.y, locations=self.locations, method="asymptotic", workers=1)
