"""Results as JSON, CSV and plain text."""

import csv
import dataclasses
import io
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from fsic_fast._archive import replacing
from fsic_fast._cli._interrupt import raising_on_interrupt
from fsic_fast._input._extras import import_extra
from fsic_fast._results._dependence import DependenceResult
from fsic_fast._results._nfsic import NFSICResult
from fsic_fast._results._pairwise import PairwiseResult

LISTED_PAIRS = 20


def dependence_json(result: DependenceResult) -> str:
    fields = dataclasses.asdict(result) | {
        "effect_size": result.effect_size,
        "confidence_interval": result.confidence_interval(),
        "direction": result.direction,
        "effective_rows": result.effective_rows,
        "regions": result.regions(),
    }
    return json.dumps(fields, default=_plain, allow_nan=False)


def nfsic_json(result: NFSICResult) -> str:
    fields = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    names = ("v", "w", "columns_x", "columns_y")
    fields["locations"] = {name: getattr(result.locations, name) for name in names}
    return json.dumps(fields | {"where": result.where()}, default=_plain, allow_nan=False)


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray) else str(value)


def _pairs(frame: Any) -> list[dict[str, Any]]:
    """Return the rows of an Arrow frame, with None for NaN."""
    rows = frame.to_pylist()
    return [{key: value if value == value else None for key, value in row.items()} for row in rows]


def pairs_json(result: PairwiseResult) -> str:
    fields = {"pairs": _pairs(result.to_frame()), "reasons": result.reasons}
    return json.dumps(fields, allow_nan=False)


def pairs_text(result: PairwiseResult) -> str:
    found = result._discoveries(LISTED_PAIRS)
    lines = [result._summary(), *(f"  {discovery}" for discovery in found)]
    if len(found) == LISTED_PAIRS:
        lines.append("  --output lists every pair.")
    lines += [f"Not tested: {name}, as {why}" for name, why in result.reasons.items()]
    return "\n".join(lines + result._left_out())


def pairs_csv(result: PairwiseResult) -> bytes:
    frame, text = result.to_frame(), io.StringIO()
    writer = csv.DictWriter(text, frame.column_names)
    writer.writeheader()
    writer.writerows(row | {side: _as_text(row[side]) for side in "xy"} for row in _pairs(frame))
    return text.getvalue().encode()


def _is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/stdout, can be written to but not replaced."""
    return path.is_fifo() or path.is_char_device()


def check_writable(path: Path, source: Path) -> None:
    """Fail now, and not after the whole file has been read."""
    if _is_stream(path):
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
    with raising_on_interrupt(), path.open("wb") if _is_stream(path) else replacing(path) as file:
        file.write(content)


def _as_text(name: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    is_formula = name.lstrip().startswith(("=", "+", "-", "@")) or name[:1] in "\t\r"
    return f"'{name}" if is_formula else name
