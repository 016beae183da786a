"""Users' text is escaped and shortened where it is printed, and nowhere else."""

import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fsic_fast as ff
from fsic_fast._data._text import printable, shortened

NAME, ESCAPED = "é\x1b[2J\n\x9b\u202e", r"é\x1b[2J\n\x9b\u202e"
REORDERING = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def is_safe(text):
    return not any(
        unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp")
        or unicodedata.bidirectional(c) in REORDERING
        for c in text
    )


def test_no_character_is_left_that_a_terminal_acts_on():
    assert is_safe(printable("".join(map(chr, range(0x10000)))))


@settings(derandomize=True, max_examples=30)
@given(st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), max_size=200))
def test_ordinary_text_is_unchanged(text):
    assert printable(text) == shortened(text) == text


def test_a_long_label_keeps_its_ends():
    assert shortened("a" * 200) == "a" * 200
    assert shortened("a" * 100 + "b" * 101) == "a" * 100 + "..." + "b" * 97


def named_table(name):
    x, noise = np.random.default_rng(0).standard_normal((2, 400))
    labels = np.where(x + 0.3 * noise > 0, f"{name} up", f"{name} down")
    return pd.DataFrame({f"{name} x": x, f"{name} y": labels, f"{name} z": noise, name: 1.0})


CALLS = {
    "test": lambda x, y, z, table: ff.independence_test(x, y),
    "given": lambda x, y, z, table: ff.independence_test(x, x + z**2, given=y),
    "nfsic": lambda x, y, z, table: ff.nfsic(pd.concat([x, z], axis=1), y, rng=0),
    "pairwise": lambda x, y, z, table: ff.pairwise(table),
    "groupwise": lambda x, y, z, table: ff.groupwise(x, z.where(x > -1, 0) + x, y),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_results_print_names_safely(call):
    table = named_table(NAME + "long" * 10_000)
    result = call(*(table[name] for name in table.columns[:3]), table)
    for text in (repr(result).replace("\n  ", ""), result._repr_html_()):
        assert ESCAPED in text
        assert is_safe(text.replace(")\nStrong", ""))
        assert len(text) < 4000


def test_the_fields_of_results_keep_the_text():
    table = named_table(NAME)
    screen, single = (
        ff.pairwise(table),
        ff.independence_test(*(table[c] for c in table.columns[:2])),
    )
    assert screen.columns_x == tuple(table.columns)
    assert list(screen.reasons) == [NAME]
    assert screen.to_frame().x[0] == f"{NAME} x"
    assert single.regions()[0]["y"][f"{NAME} y"][0].startswith(NAME)


def test_warnings_and_errors_print_names_safely():
    name, rng = NAME + "long" * 10_000, np.random.default_rng(0)
    labels = pd.Series(rng.integers(100, size=1000), name=name).astype(str).radd("label ")
    with pytest.warns(RuntimeWarning) as caught:
        ff.pairwise(labels, rng.random(1000), given=rng.random(1000))
    with pytest.raises(ValueError, match="missing value") as error:
        ff.independence_test(pd.Series([1, 2, 3, 4, np.nan], name=name), np.arange(5))
    for text in (str(caught[0].message), str(error.value)):
        assert ESCAPED in text
        assert is_safe(text)
        assert len(text) < 500


@pytest.mark.slow
def test_plots_print_names_safely():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    table = named_table(NAME + "long" * 100)
    x, y = (table[name] for name in table.columns[:2])
    for ax in (
        ff.plot.dependence(ff.independence_test(x, y)),
        ff.plot.witness(x, y, ff.nfsic(x, y, locations="random", rng=0)),
        ff.plot.matrix(ff.pairwise(table)),
    ):
        texts = [own.get_text() for own in ax.figure.findobj(pyplot.Text)]
        assert any(ESCAPED in text for text in texts)
        # An axis may name both a column and its label.
        assert all(is_safe(text) and len(text) < 450 for text in texts)
        pyplot.close(ax.figure)
