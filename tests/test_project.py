"""The layers, the imports, and the examples in the docs."""

import ast
import graphlib
import inspect
import re

import pytest

import fsic_fast as ff
from asv_benchmarks.benchmarks import calls

from .helpers import ROOT, run_python

# From the bottom up. A module may import from its own package, and from the layers below.
LAYERS = [
    {"_typing", "exceptions"},
    {"_core"},
    {"_data", "_config"},
    {"_archive"},
    {"_inference"},
    {"_general", "_published"},
    {"causal", "dask", "datasets", "io", "plot", "sklearn", "_report"},
    {"_pickles", "_cli"},
    {"__init__", "__main__"},
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names}
SOURCES = {".py", ".pyi", ".pyx", ".pxd"}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def imported_modules(path):
    text = path.read_text(encoding="utf-8")
    if path.suffix in (".pyx", ".pxd"):
        # Python cannot parse Cython, but it can parse its imports.
        statements = re.findall(r"^ *((?:from \S+ )?c?import (?:\([^)]*\)|.*))", text, flags=re.M)
        text = re.sub(r"\bcimport\b", "import", "\n".join(statements))
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            folder = ROOT.joinpath(*node.module.split("."))
            for name in (alias.name for alias in node.names):
                is_module = (folder / name).is_dir() or any(folder.glob(f"{name}.py*"))
                yield f"{node.module}.{name}" if is_module else node.module


def test_imports_point_down_the_layers():
    importers = set()
    for path in (path for kind in SOURCES for path in (ROOT / "fsic_fast").rglob(f"*{kind}")):
        own = path.relative_to(ROOT / "fsic_fast").parts[0].removesuffix(".py")
        for module in imported_modules(path):
            package, layer, *_ = [*module.split("."), "__init__"]
            if package == "fsic_fast":
                assert layer == own or HEIGHT[layer] < HEIGHT[own], f"{path} imports {module}"
                importers.add(path.suffix)
    assert importers == SOURCES


def test_no_import_is_circular():
    """Not even one that only the type checker sees."""
    modules = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "fsic_fast").rglob("*.py")
    }
    graph = {name: set(imported_modules(path)) - {name} for name, path in modules.items()}
    assert set(modules) <= set(graphlib.TopologicalSorter(graph).static_order())


def test_import_is_light():
    loaded = set(run_python("-c", "import sys, fsic_fast; print(*sys.modules)").split())
    assert not loaded & {
        "scipy.stats",
        "scipy.optimize",
        "pandas",
        "pyarrow",
        "matplotlib",
        "tqdm",
        "dask",
        "jinja2",
        "sklearn",
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_in_the_docs_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, flags=re.S)), {})
    printed = " ".join(capsys.readouterr().out.split())
    for shown in re.findall(r"```text\n(.*?)```", text, flags=re.S):
        assert " ".join(shown.split()) in printed
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_demo_finds_the_dependence_and_not_the_control():
    real, control, default, plain, report = re.split(
        "Control|With no options|Ignoring|Report", run_python("examples/flights.py")
    )
    assert "arr_delay rises with hour" in real
    assert "No evidence" in control
    assert "Strong evidence" in plain
    assert "No evidence" in default
    assert "explain most of arr_delay are dep_delay" in report


def public_names():
    for name in ff.__all__:
        value = getattr(ff, name)
        if inspect.ismodule(value):
            yield from ((f"{name}.{each}", getattr(value, each)) for each in value.__all__)
        else:
            yield name, value


def test_every_public_name_has_a_reference_entry_with_an_example():
    listed = set((ROOT / "docs" / "api.rst").read_text().split())
    for name, value in public_names():
        assert name in listed
        assert ">>>" in value.__doc__ or name.startswith("exceptions."), name


def test_every_public_call_has_a_benchmark_that_runs(tmp_path):
    untimed = {name for name, _ in public_names()} - {*calls.CALLS, *calls.Kernels.params}
    assert {name for name in untimed if not re.search("Result|Warning", name)} == {
        "Locations",
        "Report",
        "show_config",
    }
    data = calls.make_data(tmp_path)
    for call in calls.CALLS.values():
        call(data)
