"""Results as JSON, CSV and plain text."""

import csv
import dataclasses
import io
import json
from pathlib import Path
from typing import Any

import numpy as np

from fsic_fast._archive import replacing
from fsic_fast._cli._interrupt import raising_on_interrupt
from fsic_fast._results._pairwise import PairwiseResult
from fsic_fast._results._single import NFSICResult, format_pvalue

LISTED_PAIRS = 20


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
    return json.dumps(
        {"pairs": _pairs(result.to_frame()), "reasons": result.reasons}, allow_nan=False
    )


def pairs_text(result: PairwiseResult) -> str:
    found = [
        row
        for row in _pairs(result.to_frame()[:LISTED_PAIRS])
        if row["qvalue"] is not None and row["qvalue"] <= 0.05
    ]
    lines = [result._summary(len(result._discoveries()[0]))]
    lines += [
        f"  {row['x']} and {row['y']}: effect size {row['effect_size']:.2f}, "
        f"p = {format_pvalue(row['log_pvalue'])}, {row['n_samples']:,} rows"
        for row in found
    ]
    if len(found) == LISTED_PAIRS:
        lines.append("  --output lists every pair.")
    return "\n".join(
        lines
        + [f"Not tested: {name}, as {why}" for name, why in result.reasons.items()]
        + result._left_out()
    )


def pairs_csv(result: PairwiseResult) -> bytes:
    frame, text = result.to_frame(), io.StringIO()
    writer = csv.DictWriter(text, frame.column_names)
    writer.writeheader()
    writer.writerows(row | {side: _as_text(row[side]) for side in "xy"} for row in _pairs(frame))
    return text.getvalue().encode()


def is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/stdout, can be written to but not replaced."""
    return path.is_fifo() or path.is_char_device()


def write_file(path: Path, content: bytes) -> None:
    with raising_on_interrupt(), path.open("wb") if is_stream(path) else replacing(path) as file:
        file.write(content)


def _as_text(name: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    return (
        f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) or name[:1] in "\t\r" else name
    )
