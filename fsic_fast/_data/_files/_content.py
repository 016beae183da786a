"""The bytes of a file, without the compression or the zip around them, and their text."""

import io
import re
import zipfile
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TextIO

from fsic_fast._data._files._arrays import Lazy, pa
from fsic_fast._data._warnings import warn
from fsic_fast.exceptions import FileEncodingWarning

chardet = Lazy("chardet")

# The bytes that decide a file's format and encoding.
HEAD_BYTES = 3 * 2**20
# A table has too few words to tell the world's code pages apart. With all of them to choose from,
# 17 of 40 small Western files were taken for another, and with these none was.
ENCODINGS = "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_CODECS = {
    rb"\x1f\x8b": "gzip",
    rb"BZh\d1AY&SY": "bz2",
    rb"\x28\xb5\x2f\xfd": "zstd",
    rb"\x04\x22\x4d\x18": "lz4",
}
# What macOS and Windows add to a zip unasked.
_CLUTTER = re.compile(r"(^|/)(__MACOSX/|\.|Thumbs\.db$|desktop\.ini$)|/$")


class Content:
    """Bytes that can be read any number of times. `path` is None unless they lie there as such."""

    def __init__(self, name: str, opener: Callable[[], Any], path: Path | None = None) -> None:
        self.name, self.open, self.path = name, opener, path

    @classmethod
    def of(cls, path: Path) -> "Content":
        return cls(path.name, partial(path.open, "rb"), path)

    @cached_property
    def head(self) -> bytes:
        with self.open() as file:
            return bytes(file.read(HEAD_BYTES))

    @cached_property
    def _in_memory(self) -> io.BytesIO:
        with self.open() as file:
            return io.BytesIO(file.read())

    def random_access(self) -> str | io.BytesIO:
        """Return a path or a file, for a library that has to seek."""
        return str(self.path) if self.path else io.BytesIO(self._in_memory.getvalue())

    def members(self) -> list[str]:
        """List the files in a zip. Anything else has none."""
        if not self.head.startswith(b"PK\3\4"):
            return []
        with zipfile.ZipFile(self.random_access()) as archive:
            return [name for name in archive.namelist() if not _CLUTTER.search(name)]

    def member(self, name: str) -> "Content":
        def open_member() -> Any:
            with zipfile.ZipFile(self.random_access()) as archive:
                try:
                    return archive.open(name)  # It keeps the archive's file open.
                except RuntimeError as error:  # a password, or a rare compression
                    raise zipfile.BadZipFile(error) from None

        return Content(Path(name).name, open_member)

    def decompressed(self) -> "Content":
        """Return this very content if it is not compressed."""
        stem, codecs = (
            Path(self.name).stem,
            (c for m, c in _CODECS.items() if re.match(m, self.head)),
        )
        # Brotli has no signature.
        if codec := next(codecs, "brotli" if self.name.endswith(".br") else None):
            return Content(stem, lambda: pa.input_stream(self.path or self.open(), codec))
        if self.head.startswith(b"\xfd7zXZ"):
            import lzma  # Some builds of Python lack it.

            return Content(stem, lambda: lzma.open(self.random_access()))
        return self


class Text:
    """Content in an encoding, which is worked out unless it is given."""

    def __init__(self, content: Content, encoding: str | None) -> None:
        self.name, self._content = content.name, content
        self.encoding = encoding or _detect_encoding(content)

    def open(self) -> TextIO:
        """A stray byte becomes a surrogate, so that `check` can name its line."""
        return io.TextIOWrapper(self._content.open(), self.encoding, errors="surrogateescape")

    def check(self, text: str, first_line: int) -> None:
        if stray := _NOT_TEXT.search(text):
            line = first_line + text.count("\n", 0, stray.start())
            raise UnicodeError(f"line {line:,} is not text in {self.encoding}")


def _detect_encoding(content: Content) -> str:
    options = {"max_bytes": HEAD_BYTES, "include_encodings": ENCODINGS, "compat_names": False}
    encoding: str | None = chardet.detect(content.head, **options)["encoding"]
    if encoding == "cp1252":
        warn(
            f"{content.name}: it is not UTF-8, so read it as Windows-1252, which garbles other "
            "code pages and UTF-8 with a stray byte; pass encoding= (--encoding) to say which",
            FileEncodingWarning,
        )
    # ASCII may get its first accent after the head, and control characters leave chardet silent.
    return "utf-8" if encoding is None or encoding == "ascii" else encoding
