"""Runs a command. An error becomes one line and a non-zero exit status."""

import argparse
import dataclasses
import io
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from fsic_fast import plot
from fsic_fast._cli._arguments import build_parser
from fsic_fast._cli._output import nfsic_json, pairs_json, pairs_text, write_pairs
from fsic_fast._files._layout import TextOptions
from fsic_fast._files._source import Source
from fsic_fast._files._two_passes import run_on_file
from fsic_fast._independence._pairwise import pairwise
from fsic_fast._independence._split_stream import Plan
from fsic_fast._input._extras import import_extra
from fsic_fast._input._options import check_rng


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack a name's letters
    with warnings.catch_warnings():
        warnings.simplefilter("default", RuntimeWarning)
        warnings.showwarning = lambda message, *_, **__: print(f"note: {message}", file=sys.stderr)
        try:
            fields = {f.name: getattr(options, f.name) for f in dataclasses.fields(TextOptions)}
            source = Source(options.file, TextOptions(**fields))
            (_test if options.command == "test" else _screen)(source, options)
        except KeyboardInterrupt:
            return 130
        except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
            print(f"fsic-fast: error: {error}", file=sys.stderr)
            return 1
    return 0


def _check_output(path: str, source: Source) -> None:
    """Fail now, and not after the whole file has been read."""
    if not Path(path).resolve().parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder does not exist")
    if Path(path).exists() and Path(path).samefile(source.path):
        raise ValueError(f"{path} is the input file; write to another one")


def _test(source: Source, options: argparse.Namespace) -> None:
    if options.plot:
        _check_output(options.plot, source)
        import_extra("matplotlib", "plot").use("Agg")
        formats = (
            import_extra("matplotlib.figure", "plot").Figure().canvas.get_supported_filetypes()
        )
        if Path(options.plot).suffix.lower()[1:] not in formats:
            raise ValueError(f"cannot draw {options.plot}; end its name with .png, .svg or .pdf")
    plan = Plan("optimize", 10, "null", None, options.nan_policy, None)
    rng, progress = check_rng(options.seed), sys.stderr.isatty()
    result, sample = run_on_file(source, options.x, options.y, plan, rng, progress)
    print(nfsic_json(result) if options.json else result._in_words())
    if options.plot and sample:
        plot.witness(sample.x, sample.y, result)
        import_extra("matplotlib.pyplot", "plot").savefig(options.plot, dpi=150)


def _screen(source: Source, options: argparse.Namespace) -> None:
    if options.output:
        _check_output(options.output, source)
    target = [] if options.target is None else source.find(options.target)
    table = source.whole()
    sides = (table.remove_column(target[0]), table.select(target)) if target else (table, None)
    result = pairwise(*sides, progress=sys.stderr.isatty())
    print(pairs_json(result) if options.json else pairs_text(result))
    if options.output:
        write_pairs(result, options.output)
