"""The command fsic-fast."""

import csv
import dataclasses
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fsic_fast as ff
from fsic_fast._cli._arguments import build_parser
from fsic_fast._cli._main import main
from tests.helpers import ROOT, run_python

NAMES = ["=1+1", "cost $a^$", "noise", "@same"]
OUTPUTS = {"screen": "out.csv", "test": "out.svg"}
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


@pytest.fixture
def path(tmp_path):
    x, e, noise = np.random.default_rng(0).standard_normal((3, 1000))
    table = pd.DataFrame(dict(zip(NAMES, (x, x * e, noise, 1), strict=True)))
    table.to_csv(tmp_path / "table.csv", index=False)
    return str(tmp_path / "table.csv")


def run(capsys, *arguments):
    assert main(arguments) == 0
    return capsys.readouterr().out


def test_words_json_and_plot(path, tmp_path, capsys):
    command = "test", path, "--x", NAMES[0], "noise", "--y", NAMES[1], "--seed", "3"
    # As a formula, the second name would not parse.
    words = run(capsys, *command, "--plot", str(tmp_path / "where.png"))
    assert words.startswith("Strong evidence")
    assert (tmp_path / "where.png").read_bytes().startswith(b"\x89PNG")
    fields = json.loads(run(capsys, *command, "--json"))
    expected = ff.io.nfsic(path, [NAMES[0], "noise"], NAMES[1], rng=3)
    assert set(fields) >= {field.name for field in dataclasses.fields(expected)}
    assert fields["log_pvalue"] == expected.log_pvalue


def test_screen(path, tmp_path, capsys):
    words = run(capsys, "screen", path, "--output", str(tmp_path / "pairs.csv"))
    assert "3 pairs tested, 1 dependent" in words
    assert "Not tested: @same, as it is constant" in words
    with (tmp_path / "pairs.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert (len(rows), rows[0]["x"], rows[0]["y"], rows[5]["y"]) == (6, "'=1+1", NAMES[1], "'@same")
    pairs = json.loads(run(capsys, "screen", path, "--target", NAMES[1], "--json"))["pairs"]
    assert [pair["x"] for pair in pairs] == [NAMES[0], "noise", "@same"]
    assert pairs[0]["log_pvalue"] == pytest.approx(float(rows[0]["log_pvalue"]), rel=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("test FILE --x noize --y @same", "did you mean 'noise'?"),
        ("test absent.csv --x a --y b", "absent.csv is not a file"),
        ("test FILE --x noise --y @same --seed -1", "non-negative"),
        ("test FILE --x noise --y @same --plot absent/out.png", "folder does not exist"),
        ("test FILE --x noise --y @same --plot out.xyz", "end its name with .png"),
        ("screen FILE --output FILE", "is the input file"),
        ("screen FILE --encoding klingon", "not known"),
        ("screen FILE --encoding hex", "not known as an encoding of text"),
        ("screen FILE --output report.html", "cannot write report.html as .html"),
        ("screen FILE --output pairs.csv.gz", "as .gz"),
        ("screen \x1b[2J", "\\x1b[2J is not a file"),
    ],
)
def test_an_error_is_one_line(path, capsys, arguments, message):
    assert main([path if word == "FILE" else word for word in arguments.split()]) == 1
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert message in printed.err


@pytest.mark.parametrize(
    ("suffix", "read"),
    [
        (".tsv", lambda path: pd.read_csv(path, sep="\t")),
        (".JSON", lambda path: pd.DataFrame(json.loads(path.read_text())["pairs"])),
        (".jsonl", lambda path: pd.read_json(path, lines=True, precise_float=True)),
        (".parquet", pd.read_parquet),
        (".feather", pd.read_feather),
    ],
)
def test_the_output_has_the_format_of_its_name(path, tmp_path, capsys, suffix, read):
    run(capsys, "screen", path, "--output", str(tmp_path / f"pairs{suffix}"))
    found, expected = read(tmp_path / f"pairs{suffix}"), ff.io.pairwise(path).to_frame()
    assert list(found) == expected.column_names
    np.testing.assert_allclose(found.log_pvalue, expected["log_pvalue"])


@pytest.mark.parametrize("flag", ["x", "y", "given", "columns", "missing", "text", "keep-labels"])
def test_the_uses_of_a_list_flag_add_up(flag):
    command = ["screen", "f"] if flag == "columns" else ["detect", "f", "--x", "0", "--y", "0"]
    options = build_parser().parse_args([*command, f"--{flag}", "-1", f"--{flag}", "b", "c"])
    assert getattr(options, flag.replace("-", "_"))[-3:] == ["-1", "b", "c"]


@pytest.mark.parametrize("flag", ["--target", "--groups", "--output", "--period", "--sheet"])
def test_a_flag_for_one_value_refuses_two(capsys, flag):
    with pytest.raises(SystemExit, match="2"):
        main(["screen", "f", flag, "2", flag, "3"])
    assert f"{flag} takes one value, but got '2' and '3'" in capsys.readouterr().err


def test_names_cannot_drive_the_terminal(tmp_path, capsys):
    x = np.arange(400.0)
    table = pd.DataFrame({"a\x1b[2J": x % 7, "b\nc": x % 7, "d\x9b": 1})
    table.to_csv(path := str(tmp_path / "t.csv"), index=False)
    for command in (["screen"], ["detect", "--x", "a\x1b[2J", "--y", "b\nc"]):
        assert main([command[0], path, *command[1:]]) == 0
        printed = "".join(capsys.readouterr())
        assert r"a\x1b[2J" in printed
        assert r"b\nc" in printed
        assert printed.replace("\n", "").isprintable()


def test_a_missing_extra_gives_the_install_command(path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert main(["screen", path]) == 1
    assert 'pip install ".[files]"' in capsys.readouterr().err


def test_help_and_version():
    assert "examples:" in run_python("-m", "fsic_fast", "--help")
    script = Path(sys.executable).with_name("fsic-fast")
    assert subprocess.check_output([script, "--version"], text=True).startswith("fsic-fast 0.")


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a terminal")
def test_a_terminal_gets_a_progress_bar(path, monkeypatch):
    import termios

    reader, writer = os.openpty()
    termios.tcsetwinsize(writer, (24, 80))
    with os.fdopen(reader, "rb", 0) as screen, os.fdopen(writer, "w") as terminal:
        monkeypatch.setattr(sys, "stderr", terminal)
        assert main(["test", path, "--x", "noise", "--y", NAMES[0]]) == 0
        print(file=terminal, flush=True)
        assert b"row/s" in screen.read(4096)


def start(*arguments, program=("-m", "fsic_fast"), **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.Popen([sys.executable, *program, *arguments], cwd=ROOT, **streams)


@posix_only
@pytest.mark.parametrize("command", ["screen --output", "test --x noise --y =1+1 --plot"])
def test_a_closed_pipe_does_not_cost_the_file(path, tmp_path, command):
    name, *flags = command.split()
    output = tmp_path / OUTPUTS[name]
    reader, writer = os.pipe()
    os.close(reader)
    with start(name, path, *flags, output, stdout=writer) as process:
        os.close(writer)
        assert (process.stderr.read(), process.wait()) == (b"", 141)
    assert output.stat().st_size > 200


@posix_only
@pytest.mark.parametrize("command", ["screen --output", "test --x noise --y =1+1 --plot"])
def test_a_write_that_fails_halfway_leaves_the_old_file(path, tmp_path, command):
    name, *flags = command.split()
    (output := tmp_path / OUTPUTS[name]).write_text("old")
    limited = (
        "import resource, sys, matplotlib.pyplot; from fsic_fast._cli._main import main; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); sys.exit(main())"
    )
    with start(name, path, *flags, output, program=("-Bc", limited)) as process:
        assert b"too large" in process.communicate()[1]
    assert output.read_text() == "old"
    assert {file.name for file in tmp_path.iterdir()} == {output.name, "table.csv"}


@posix_only
@pytest.mark.parametrize("how", ["module", "script", "library"])
def test_ctrl_c_during_the_imports(tmp_path, monkeypatch, how):
    """Only the command changes what Ctrl-C does; a program that imports the package does not."""
    (tmp_path / "sitecustomize.py").write_text(
        "import signal, sys\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "sys.addaudithook(lambda event, args: event == 'import' and args[0] == 'numpy'"
        " and signal.raise_signal(signal.SIGINT))"
    )
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{ROOT}")
    program = {
        "module": ["-m", "fsic_fast"],
        "script": [Path(sys.executable).with_name("fsic-fast")],
        "library": ["-c", "import fsic_fast"],
    }[how]
    with start("--version", program=program) as process:
        errors = process.communicate()[1]
    if how == "library":
        assert b"KeyboardInterrupt" in errors
    else:
        assert (process.returncode, errors) == (130, b"")
