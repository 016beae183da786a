"""Runs a command. An error becomes one line and a non-zero exit status."""

import argparse
import dataclasses
import io
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from fsic_fast import plot
from fsic_fast._cli import _output, _writing
from fsic_fast._cli._arguments import build_parser
from fsic_fast._cli._interrupt import INTERRUPTED
from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._data._files._options import FileOptions
from fsic_fast._data._files._reader import FileReader
from fsic_fast._data._options import check_count
from fsic_fast._data._row_models import Groups, RowsOption, StreamedRowsOption, TimeSeries
from fsic_fast._data._sources._file import FileSource
from fsic_fast._data._text import printable
from fsic_fast._data._warnings import held_warnings, warn
from fsic_fast._general._calls._compare import compare_files
from fsic_fast._general._calls._file_design import FileDesign
from fsic_fast._general._calls._on_files import (
    independence_test_on_file,
    pairwise_on_file,
    top_pairs_on_file,
)
from fsic_fast._general._results._pairwise import PairwiseResult
from fsic_fast._published._calls._nfsic import nfsic_on
from fsic_fast._report._report import page_of
from fsic_fast._report._study import study_of_file

# What a shell reports of a program that SIGPIPE ended.
PIPE_CLOSED = 141
# Errors have the status 1, and a wrong use of the flags 2.
CHANGED = 3


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack a name's letters
    with warnings.catch_warnings():
        warnings.simplefilter("default", RuntimeWarning)
        warnings.showwarning = lambda message, *_, **__: print(f"note: {message}", file=sys.stderr)
        try:
            if options.command == "compare":
                return _compare(options)
            if options.command == "report":
                return _report(options)
            reader = _reader(options.file, options)
            {"detect": _detect, "test": _test, "screen": _screen}[options.command](reader, options)
        except KeyboardInterrupt:
            return INTERRUPTED
        except BrokenPipeError:
            # Python flushes once more at exit, and would report the same error.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return PIPE_CLOSED
        except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
            print(f"fsic-fast: error: {printable(error)}", file=sys.stderr)
            return 1
    return 0


def _reader(path: str, options: argparse.Namespace) -> FileReader:
    fields = {f.name: getattr(options, f.name) for f in dataclasses.fields(FileOptions)}
    return FileReader(path, FileOptions(**fields))


def _report(options: argparse.Namespace) -> int:
    _writing.check_writable(options.output, Path(options.file))
    if options.output.suffix.lower() not in ("", ".html", ".htm"):
        raise ValueError(f"cannot write {options.output}; end its name with .html")
    with held_warnings() as notices:
        reader = _reader(options.file, options)
        study = study_of_file(reader, options.columns, options.target, _design(reader, options))
    for notice in dict.fromkeys(notices):
        warn(*notice)
    page = page_of(study, notices, reader.path.name)
    _writing.write_file(options.output, page.html.encode())
    print(
        *page.summary,
        f"Wrote {printable(options.output)}.",
        sep="\n",
        file=sys.stderr if _writing.is_stream(options.output) else sys.stdout,
    )
    return 0


def _compare(options: argparse.Namespace) -> int:
    limits = options.alpha, options.min_effect
    if limits != (None, None) and not options.fail_on_change:
        raise ValueError("--alpha and --min-effect need --fail-on-change")
    if not all(own is None or 0 <= own <= 1 for own in limits):
        raise ValueError("--alpha and --min-effect must be between 0 and 1")
    readers = [_reader(path, options) for path in (options.old, options.new)]
    rows: StreamedRowsOption = "independent" if options.independent_rows else None
    result = compare_files(readers, options.columns, rows, sys.stderr.isatty(), options.seed)
    print(
        (_output.comparison_json if options.json else _output.comparison_text)(result), flush=True
    )
    alpha = SIGNIFICANCE if options.alpha is None else options.alpha
    return CHANGED * (options.fail_on_change and result.has_changed(alpha, options.min_effect or 0))


def _design(reader: FileReader, options: argparse.Namespace) -> FileDesign:
    return FileDesign(reader, options.given, _rows(options), options.weights, options.counts)


def _rows(options: argparse.Namespace) -> RowsOption:
    if options.time_series:
        return TimeSeries(options.max_lag or 0, options.period)
    if (options.max_lag, options.period) != (None, None):
        raise ValueError("--max-lag and --period need --time-series")
    if options.independent_rows:
        return "independent"
    return None if options.groups is None else Groups(options.groups)


def _detect(reader: FileReader, options: argparse.Namespace) -> None:
    _writing.check_drawable(options.plot, reader.path)
    design, progress = _design(reader, options), sys.stderr.isatty()
    result = independence_test_on_file(
        reader, options.x, options.y, design, options.nan_policy, progress, options.seed
    )
    try:
        print(_output.dependence_json(result) if options.json else result._in_words(), flush=True)
    finally:  # A reader that leaves early, as `head` does, must not cost the file.
        if options.plot:
            _writing.write_picture(options.plot, plot.dependence(result))


def _test(reader: FileReader, options: argparse.Namespace) -> None:
    _writing.check_drawable(options.plot, reader.path)
    source = FileSource(reader, options.x, options.y, options.nan_policy, sys.stderr.isatty())
    with source.naming_lines():
        result, sample = nfsic_on(source, rng=options.seed), source.reservoir
    try:
        print(_output.nfsic_json(result) if options.json else result._in_words(), flush=True)
    finally:
        if options.plot and sample:
            _writing.write_picture(options.plot, plot.witness(sample.x, sample.y, result))


def _screen(reader: FileReader, options: argparse.Namespace) -> None:
    if options.output:
        _writing.check_writable(options.output, reader.path)
        _writing.pairs_writer(options.output)
    if options.plot and options.top is not None:
        raise ValueError("--plot draws all pairs, and --top keeps only some; pass one of them")
    _writing.check_drawable(options.plot, reader.path)
    design, progress = _design(reader, options), sys.stderr.isatty()
    sides = options.columns, options.target
    result: _output.Pairs = (
        pairwise_on_file(reader, *sides, design, options.nan_policy, progress)
        if options.top is None
        else top_pairs_on_file(
            reader,
            *sides,
            design,
            check_count("--top", options.top, 1),
            options.nan_policy,
            progress,
        )
    )
    for name, reason in result.reasons.items():
        result.reasons[name] = reason.replace('nan_policy="label"', "--nan-policy label")
    try:
        print((_output.pairs_json if options.json else _output.pairs_text)(result), flush=True)
    finally:
        if options.output:
            _writing.write_file(options.output, _writing.pairs_writer(options.output)(result))
        if options.plot and isinstance(result, PairwiseResult):
            _writing.write_picture(options.plot, plot.matrix(result))
