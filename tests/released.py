"""What a release promises: its names, and its objects as pickles and files.

To pin a release, run this with that release installed: ``python tests/released.py FOLDER``.
"""

import argparse
import contextlib
import inspect
import io
import json
import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import fsic_fast as ff
from fsic_fast._cli._arguments import build_parser
from fsic_fast._cli._main import main

STEP = np.arange(80.0)
X = pd.DataFrame({"größe": np.sin(STEP), "kind": np.where(STEP % 3, "=a", "b")})
Y = pd.Series(np.sin(STEP) ** 2 + np.cos(7 * STEP) / 4, name="y")


def objects():
    """One of each public kind that pickles."""
    tuned = ff.optimize_locations(X, Y, n_locations=3, rng=0)
    return {
        "Gaussian": ff.Gaussian([1, 2]),
        "Laplacian": ff.Laplacian(2),
        "Matern52": ff.Matern52(3),
        "FullGaussian": ff.FullGaussian([[2, 1], [1, 2]]),
        "Polynomial": ff.Polynomial(2, 0.5),
        "tuned kernel": tuned.kernel_x,
        "tuned Locations": tuned,
        "Locations with a callable": ff.Locations([0, 1], [1, 0], np.inner, ff.Gaussian(1)),
        "NFSICAccumulator": ff.NFSICAccumulator(tuned, nan_policy="omit").update(X, Y),
        "IndependenceResult": ff.hsic(X, Y, rng=0),
        "NFSICResult": ff.nfsic(X, Y, n_locations=3, rng=0),
        "DependenceResult": ff.independence_test(X, Y, rng=0),
        "PairwiseResult": ff.pairwise(X.assign(y=Y, same=1)),
        "GroupwiseResult": ff.groupwise(X, Y, STEP % 2, rng=0),
        "IndependenceAccumulator": ff.IndependenceAccumulator(X.kind, Y).update(X.kind, Y),
        "TimeSeries": ff.TimeSeries(max_lag=2, period=4),
        "Groups": ff.Groups(STEP // 4),
        "result with rows": ff.independence_test(X, Y, rows=ff.TimeSeries(max_lag=2)),
        "result with given": ff.independence_test(X["größe"], Y, given=X.kind),
        "screen with rows": ff.pairwise(X.assign(y=Y), rows=ff.Groups(STEP // 4)),
    }


def contents(value):
    """Everything that a user can read from an object, as plain JSON."""
    if type(value).__module__.startswith("fsic_fast"):
        names = [name for name in dir(value) if not name.startswith("_")]
        found = {name: getattr(value, name) for name in names}
        called = {name: found[name]() for name in ("where", "to_frame") if name in found}
        data = {name: item for name, item in found.items() if not inspect.ismethod(item)}
        return contents(data | called | {"type": type(value).__name__})
    if isinstance(value, pd.DataFrame):
        return contents(value.to_dict("list"))
    if isinstance(value, dict):
        return {key: contents(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | list | tuple):
        return [contents(item) for item in value]
    return value.__name__ if callable(value) else str(value)


def _parameters(function):
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def signatures():
    """The parameters of each public function and method; None for any other attribute."""
    found = {}

    def visit(path, value):
        if inspect.ismodule(value):
            names = value.__all__
        elif inspect.isclass(value):
            names = [name for name in dir(value) if name[0] != "_" or name == "__init__"]
            if issubclass(value, Warning):  # They only have what Python gives them.
                found[path], names = None, []
            found.update({f"{path}.{n}": None for n in getattr(value, "__dataclass_fields__", ())})
        else:
            found[path] = _parameters(value) if callable(value) else None
            return
        for name in names:
            visit(f"{path}.{name}", getattr(value, name))

    visit("fsic_fast", ff)
    return {path: value for path, value in found.items() if "._" not in path.replace("__init", "")}


def flags():
    parser = build_parser()
    commands = next(a for a in parser._actions if isinstance(a, argparse._SubParsersAction))
    return {
        name: {
            flag: str(action.nargs) for action in each._actions for flag in action.option_strings
        }
        for name, each in {"fsic-fast": parser, **commands.choices}.items()
    }


def json_keys():
    def keys(value):
        if isinstance(value, dict):
            return {key: keys(item) for key, item in value.items()}
        return keys(value[0]) if isinstance(value, list) and value else None

    found = {}
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "table.csv"))
        X.assign(y=Y).to_csv(path, index=False)
        sides = "--y", "y", "--seed", "0", "--x"
        for command in (["test", *sides, "kind"], ["detect", *sides, "größe"], ["screen"]):
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                assert main([command[0], path, "--json", *command[1:]]) == 0
            found[command[0]] = keys(json.loads(printed.getvalue()))
    return found


if __name__ == "__main__":
    folder, made = Path(sys.argv[1]), objects()
    folder.mkdir()
    (folder / "objects.pickle").write_bytes(pickle.dumps(made, protocol=4))
    made["tuned Locations"].save(folder / "locations.npz")
    made["NFSICAccumulator"].save(folder / "accumulator.npz")
    promised = {"signatures": signatures(), "flags": flags(), "json_keys": json_keys()}
    for name, value in (("interface", promised), ("objects", contents(made))):
        (folder / f"{name}.json").write_text(json.dumps(value) + "\n")
