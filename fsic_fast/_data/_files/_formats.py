"""Decides a file's format. Names often lie, so its first bytes count wherever they can tell."""

import re
from pathlib import Path
from typing import NoReturn

from fsic_fast._data._files._arrow import IpcFile
from fsic_fast._data._files._content import Content, Text
from fsic_fast._data._files._json import read_json
from fsic_fast._data._files._npy import NpyFile
from fsic_fast._data._files._options import FileOptions
from fsic_fast._data._files._parquet import ParquetFiles
from fsic_fast._data._files._raw import RawTable
from fsic_fast._data._files._readstat import ReadStatFile
from fsic_fast._data._files._sheets import read_sheet
from fsic_fast._data._files._text import TextFile
from fsic_fast._data._warnings import warn
from fsic_fast.exceptions import UnusedOptionWarning

# How the bytes of each format begin.
SIGNATURES = {
    "Parquet": rb"PAR1[\0-\x08\x0e-\x1f]",
    "Arrow": rb"ARROW1\0|FEA1[^,;|\t ]{0,4}\0|\xff\xff\xff\xff",
    "NumPy": rb"\x93NUMPY",
    "workbook": rb"\xd0\xcf\x11\xe0",
    # Before its version 13, Stata began with a number for the version and one for the byte order.
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "SPSS": rb"\$FL[23]@",
    "SPSS portable": rb".{40}ASCII SPSS PORT FILE",
    "SAS": rb"\0{12}\xc2\xea\x81\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
    "a pickle": rb"\x80[\x02-\x05]",
    "HDF5": rb"\x89HDF",
    "NetCDF": rb"CDF[\x01\x02\x05]",
    "a MATLAB file": rb"MATLAB \d",
    "R's own format": rb"RD[AXB][23]\n|X\n\0\0\0",
    "an SQLite database": rb"SQLite format 3\0",
    "a DuckDB database": rb".{8}DUCK.\0",
    "an Access database": rb"\0\x01\0\0Standard (Jet|ACE)",
    "ORC": rb"ORC[\0-\x08\x0a\x0e-\x1f\x80-\xff]",
    "Avro": rb"Obj\x01",
    "a PDF": rb"%PDF-",
    "a 7z archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "a tar archive": rb".{257}ustar[\0 ]",
}
# A file that a zip of each format holds.
ZIP_MEMBERS = {
    "workbook": r"xl/workbook\.(xml|bin)|content\.xml",
    "a Word document": r"word/document\.xml",
    "an Apple Numbers document": r"Index/Document\.iwa",
}
# How the text of each format begins, and its suffixes.
TEXT_FORMATS = {
    "JSON": (r'\s*(\{\s*"|\[\s*[\[{])', (".json", ".jsonl", ".ndjson", ".geojson")),
    "HTML": (r"(?i)\s*<(!doctype html|html|head|body|table|div)\b", (".html", ".htm")),
    "XML": (r"\s*<\?xml|\s*<\w[^<>]*>\s*<\w", (".xml",)),
    "ARFF": (r"(?i)(%.*\n|\s)*@relation\b", (".arff",)),
    "YAML": (r"%YAML|---\s*\n\s*(- |\w+:)", (".yaml", ".yml")),
    "SQL": (r"(?i)(--.*\n|\s)*(create table|insert into) ", (".sql",)),
    "Matrix Market": (r"%%MatrixMarket", (".mtx",)),
    "LIBSVM": (r"\S+( \d+:\S+)* \d+:-?\d*\.\d+( \d+:\S+)* *\n", (".libsvm", ".svm")),
}
# The options that mean something for any table, and those that a format adds.
COMMON_OPTIONS = {"decimal", "date_format", "missing", "text", "keep_labels", "tidy"}
LAYOUT_OPTIONS = {"header", "row_names", "skip_lines"}


def open_table(path: Path, options: FileOptions) -> RawTable:
    content, name = (Content.of(path), "Parquet") if path.is_dir() else _unpacked(Content.of(path))
    if options.sheet is not None and name != "workbook":
        raise ValueError("sheet= (--sheet) is for a workbook, and this is none")
    table: RawTable
    used = set[str]()
    match name:
        case "Parquet":
            table = ParquetFiles(content, options.text)
        case "Arrow":
            table = IpcFile(content)
        case "NumPy":
            table = NpyFile(content)
        case "workbook":
            table, used = read_sheet(content, options), {"sheet", *LAYOUT_OPTIONS}
        case "Stata" | "SPSS" | "SPSS portable" | "SAS" | "SAS transport":
            table, used = ReadStatFile(content, name, options), {"encoding"}
        case None:
            table, used = _open_text(Text(content, options.encoding), options)
        case _:
            _refuse(name)
    if unused := sorted(options.given() - COMMON_OPTIONS - used):
        warn(
            f"{path.name}: its format has no use for {', '.join(f'{n}=' for n in unused)}",
            UnusedOptionWarning,
        )
    return table


def _unpacked(content: Content) -> tuple[Content, str | None]:
    """Return what is inside any compression and zip, and its format, or None for text."""
    content = content.decompressed()
    if members := content.members():
        for name, pattern in ZIP_MEMBERS.items():
            if any(re.fullmatch(pattern, member) for member in members):
                return content, name
        if len(members) > 1:
            raise ValueError(f"it is a zip of {len(members):,} files, {members!r:.200}; unpack one")
        content = content.member(members[0]).decompressed()
        if content.members():  # It may be a workbook. Any other zip is not opened again.
            return content, "workbook"
    found = (name for name, start in SIGNATURES.items() if re.match(start, content.head, re.S))
    return content, next(found, None)


def _open_text(text: Text, options: FileOptions) -> tuple[RawTable, set[str]]:
    with text.open() as file:
        head = file.read(2**16).removeprefix("\ufeff")
    suffix = Path(text.name).suffix.lower()
    by_start = (name for name, (start, _) in TEXT_FORMATS.items() if re.match(start, head))
    by_suffix = (name for name, (_, suffixes) in TEXT_FORMATS.items() if suffix in suffixes)
    name = next(by_start, None) or next(by_suffix, None)
    if name is None or options.delimiter:
        return TextFile(text, options), {"encoding", "delimiter", "quoting", *LAYOUT_OPTIONS}
    if name != "JSON":
        _refuse(name)
    table = read_json(text, options)
    return table, {"encoding", *(LAYOUT_OPTIONS if isinstance(table, TextFile) else ())}


def _refuse(name: str) -> NoReturn:
    raise ValueError(
        f"it is {name}, which cannot be read; load it with its own library, and pass the table "
        "or save it as CSV or Parquet"
    )
