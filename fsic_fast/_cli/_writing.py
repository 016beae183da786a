"""The files that the command writes, each in the format that its name says."""

import csv
import io
import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from fsic_fast._archive import replacing
from fsic_fast._cli._interrupt import raising_on_interrupt
from fsic_fast._cli._output import Pairs, pair_rows, pairs_json
from fsic_fast._data._extras import import_extra


def _delimited(delimiter: str, result: Pairs) -> bytes:
    frame, text = result.to_frame(), io.StringIO()
    writer = csv.DictWriter(text, frame.column_names, delimiter=delimiter)
    writer.writeheader()
    writer.writerows(row | {side: _as_text(row[side]) for side in "xy"} for row in pair_rows(frame))
    return text.getvalue().encode()


def _json(result: Pairs) -> bytes:
    return f"{pairs_json(result)}\n".encode()


def _json_lines(result: Pairs) -> bytes:
    return "".join(f"{json.dumps(row)}\n" for row in pair_rows(result.to_frame())).encode()


def _parquet(result: Pairs) -> bytes:
    import_extra("pyarrow.parquet", "files").write_table(result.to_frame(), file := io.BytesIO())
    return file.getvalue()


def _feather(result: Pairs) -> bytes:
    frame, file = result.to_frame(), io.BytesIO()
    with import_extra("pyarrow.ipc", "files").new_file(file, frame.schema) as writer:
        writer.write_table(frame)
    return file.getvalue()


WRITERS: dict[str, Callable[[Pairs], bytes]] = {
    ".csv": partial(_delimited, ","),
    ".tsv": partial(_delimited, "\t"),
    ".json": _json,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".parquet": _parquet,
    ".feather": _feather,
    ".arrow": _feather,
}


def pairs_writer(path: Path) -> Callable[[Pairs], bytes]:
    """A name with no suffix, such as /dev/stdout, gets CSV."""
    suffix = path.suffix.lower() or ".csv"
    if suffix not in WRITERS:
        raise ValueError(f"cannot write {path} as {suffix}; end its name with {', '.join(WRITERS)}")
    return WRITERS[suffix]


def is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/stdout, can be written to but not replaced."""
    return path.is_fifo() or path.is_char_device()


def check_writable(path: Path, source: Path) -> None:
    """Fail now, and not after the whole file has been read."""
    if is_stream(path):
        return
    folder = path.resolve().parent
    if not folder.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder does not exist")
    if path.exists() and path.samefile(source):
        raise ValueError(f"{path} is the input file; write to another one")
    if path.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    if not all(os.access(place, os.W_OK) for place in (folder, path) if place.exists()):
        raise PermissionError(f"cannot write {path}: it or its folder is read-only")


def check_drawable(path: Path | None, source: Path) -> None:
    if path is None:
        return
    check_writable(path, source)
    import_extra("matplotlib", "plot").use("Agg")
    canvas = import_extra("matplotlib.pyplot", "plot").Figure().canvas
    if path.suffix.lower()[1:] not in canvas.get_supported_filetypes():
        raise ValueError(f"cannot draw {path}; end its name with .png, .svg or .pdf")


def write_picture(path: Path, ax: Any) -> None:
    ax.figure.savefig(image := io.BytesIO(), format=path.suffix.lower()[1:], dpi=150)
    write_file(path, image.getvalue())


def write_file(path: Path, content: bytes) -> None:
    with raising_on_interrupt(), path.open("wb") if is_stream(path) else replacing(path) as file:
        file.write(content)


def _as_text(name: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    is_formula = name.lstrip().startswith(("=", "+", "-", "@")) or name[:1] in "\t\r"
    return f"'{name}" if is_formula else name
