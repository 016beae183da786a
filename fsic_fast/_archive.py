"""Versioned ``.npz`` files with no pickle, written atomically and read with limits."""

import json
import math
import os
import secrets
import shutil
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NoReturn, TypeVar

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from fsic_fast._data._text import printable
from fsic_fast._typing import FilePath, Floats

FORMAT_VERSION = 4
MAX_BYTES = 2**30
MAX_ARRAYS = 256

Loaded = TypeVar("Loaded")


@dataclass(frozen=True)
class Record:
    """What a file or a pickle holds: a JSON header and named float64 arrays."""

    header: dict[str, Any]
    arrays: dict[str, Floats]

    @classmethod
    def create(cls, kind: str, header: dict[str, Any], arrays: dict[str, Floats]) -> "Record":
        return cls({**header, "format": f"fsic_fast.{kind}", "version": FORMAT_VERSION}, arrays)


class FormatError(ValueError):
    """A file is sound, but is not one that the caller can use."""


def check_header(header: dict[str, Any], kind: str) -> None:
    found = str(header["format"])
    if found != f"fsic_fast.{kind}":
        raise FormatError(f"it holds {found!r:.60}, not 'fsic_fast.{kind}'")
    if header["version"] > FORMAT_VERSION:
        raise FormatError(
            f"it has format version {header['version']}, and this release reads up to "
            f"{FORMAT_VERSION}; upgrade fsic_fast"
        )


def _refuse(kernel: object) -> NoReturn:
    raise ValueError(
        f"cannot save the callable kernel or subclass {kernel!r:.60}: files hold no code; "
        "use a built-in kernel, or pickle"
    )


def write_record(path: FilePath, record: Record) -> None:
    header = np.frombuffer(json.dumps(record.header, default=_refuse).encode(), dtype=np.uint8)
    members: dict[str, Any] = {"header": header, **record.arrays}
    size = sum(array.nbytes + 1024 for array in members.values())
    if size > MAX_BYTES:
        raise ValueError(f"cannot save {size:,} bytes; the limit is {MAX_BYTES:,}")
    with replacing(path) as file:
        np.savez(file, **members)


@contextmanager
def replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """Replace `path` in one step, so that a crash leaves the old file whole."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save to {printable(path)}: the folder does not exist")
    if target.exists() and not target.is_file():
        raise OSError(f"cannot save to {printable(path)}: it is not a regular file")
    draft = target.with_name(f".fsic_fast-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read_record(path: FilePath, kind: str, build: Callable[[Record], Loaded]) -> Loaded:
    """Read a file and build its object. Any fault in it becomes one clear ValueError."""
    with Path(path).open("rb") as file:
        try:
            return build(_read_archive(file, kind))
        except FormatError as error:
            raise ValueError(printable(f"cannot load {path}: {error}")) from None
        except Exception as error:  # zipfile, json and NumPy raise a dozen kinds on damage
            raise ValueError(
                f"cannot load {printable(path)}: it is truncated, damaged, or not a saved {kind} "
                f"({printable(error)})"
            ) from error


def _read_archive(file: IO[bytes], kind: str) -> Record:
    _check_size(os.fstat(file.fileno()).st_size)
    with zipfile.ZipFile(file) as archive:
        members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
        if "header" not in members or len(members) > MAX_ARRAYS:
            raise FormatError("it is an archive that fsic_fast did not write")
        _check_size(sum(info.file_size for info in members.values()))
        header = json.loads(_read_array(archive, members.pop("header"), "u1").tobytes())
        check_header(header, kind)
        arrays = {name: _read_array(archive, info, "f8") for name, info in members.items()}
    return Record(header, arrays)


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise FormatError(f"it holds {size:,} bytes; the limit is {MAX_BYTES:,}")


def _read_array(archive: zipfile.ZipFile, info: zipfile.ZipInfo, code: str) -> NDArray[Any]:
    with archive.open(info) as member:
        # NumPy allocates what the header claims, so hold the claim against the real size.
        npy.read_magic(member)
        shape, _, dtype = npy.read_array_header_1_0(member)
        is_whole = member.tell() + math.prod(shape) * dtype.itemsize == info.file_size
        if dtype.str[1:] != code or not is_whole:
            raise ValueError(f"{info.filename} has the wrong type or size")
        member.seek(0)
        return np.asarray(npy.read_array(member, allow_pickle=False), dtype=code)
