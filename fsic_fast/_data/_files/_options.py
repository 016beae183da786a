"""What the user says of a file."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from fsic_fast._data._options import check_choice, check_count

KEEP_ADVICE = "pass tidy=False (--no-tidy) if that is data"


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """None means "work it out". `fsic_fast.io` describes each option."""

    sheet: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    row_names: bool | None = None
    skip_lines: int | None = None
    date_format: str | None = None
    quoting: bool = True
    tidy: bool = True
    missing: Sequence[str] = ()
    text: Sequence[str] = ()
    keep_labels: Sequence[str] = ()

    @classmethod
    def of(cls, options: dict[str, Any]) -> "FileOptions":
        known = [field.name for field in fields(cls)]
        for name in options.keys() - known:
            raise TypeError(
                f"{name}= is no option for a file, which takes {', '.join(known)}. For method=, "
                "read the columns and test them in memory"
            )
        return cls(**options)

    def __post_init__(self) -> None:
        for name in ("missing", "text", "keep_labels"):
            given = getattr(self, name)
            words = [given] if isinstance(given, str | int | float) else given
            object.__setattr__(self, name, tuple(map(str, words)))
        if both := set(self.missing) & set(self.keep_labels):
            raise ValueError(f"{min(both)!r} is in both missing and keep_labels")
        check_choice("decimal", self.decimal, (None, ".", ","))
        for name in ("header", "row_names", "quoting", "tidy"):
            # Not even 0: to pandas, header=0 means that there is one.
            if not isinstance(value := getattr(self, name), bool | np.bool_ | None):
                raise ValueError(f"{name} must be True or False, got {value!r}")
        if self.delimiter is not None and len(self.delimiter.encode()) != 1:
            raise ValueError(f"delimiter must be one ASCII character, got {self.delimiter!r}")
        if self.skip_lines is not None:
            check_count("skip_lines", self.skip_lines, 0)
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except LookupError:  # also for codecs such as hex, which make no text
            raise ValueError(f"{self.encoding!r} is not known as an encoding of text") from None

    def given(self) -> set[str]:
        """Name the options that the user has set."""
        return {field.name for field in fields(self) if getattr(self, field.name) != field.default}
