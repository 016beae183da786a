"""Each warning has the class of its cause."""

import numpy as np
import pandas as pd
import pytest

import fsic_fast as ff
from fsic_fast import exceptions

X, Y = np.random.default_rng(0).standard_normal((2, 400))
DAYS = pd.date_range("2020-01-01", periods=400)
CAUSES = {
    "ConstantInputWarning": lambda: ff.independence_test(X, 0 * Y),
    "RowOrderWarning": lambda: ff.rdc(X.cumsum(), Y.cumsum()),
    "RowLabelsWarning": lambda: ff.rdc(pd.Series(X)[1:], pd.Series(Y)[:-1]),
    "FewGroupsWarning": lambda: ff.independence_test(X, Y, rows=ff.Groups(np.arange(400) % 6)),
    "DeterminedColumnWarning": lambda: ff.independence_test(X, Y, given=X),
    "PoorFitWarning": lambda: ff.independence_test(
        np.sin(90 * X) + Y / 4, np.sin(90 * X) + Y[::-1] / 4, given=X
    ),
    "TimeIndexWarning": lambda: ff.independence_test(
        pd.Series(X, DAYS[::-1]), Y, rows=ff.TimeSeries()
    ),
    "PooledLabelsWarning": lambda: ff.hsic([f"id {i % 99}" for i in range(400)], Y),
    "NewLabelsWarning": lambda: ff.IndependenceAccumulator(["a", "b"] * 9, Y).update(["c"], [1]),
    "UntestedColumnWarning": lambda: ff.sklearn.nfsic_score(np.c_[X, 0 * X], Y),
}
FILES = {
    "FileEncodingWarning": ("a,b\n1,2\n3,é\n".encode("cp1252"), {"text": "b"}),
    "FileLayoutWarning": (b"Title\na,b\n1,2\n3,4\n", {}),
    "SkippedRowsWarning": (b"a,b\n1,2\n,\n3,4\n", {}),
    "CellValueWarning": (b"a,b\n1.5 p,2\n3,4\n", {}),
    "UnusedOptionWarning": (b'[{"a": 1, "b": 2}]', {"skip_lines": 1}),
}


@pytest.mark.parametrize("name", CAUSES)
def test_a_test_warns_by_class(name):
    with pytest.warns(exceptions.FSICWarning) as caught:
        CAUSES[name]()
    assert {warning.category for warning in caught} == {getattr(exceptions, name)}


@pytest.mark.parametrize("name", FILES)
def test_a_file_warns_by_class(tmp_path, name):
    content, options = FILES[name]
    (tmp_path / "table").write_bytes(content)
    with pytest.warns(exceptions.FSICWarning) as caught:
        list(ff.io.read_batches(tmp_path / "table", "a", "b", **options))
    assert {warning.category for warning in caught} == {getattr(exceptions, name)}


def test_filters_for_runtime_warnings_catch_them_all():
    assert all(issubclass(getattr(exceptions, name), RuntimeWarning) for name in exceptions.__all__)
