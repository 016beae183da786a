"""Users' text, such as the names of columns, made safe to print."""

from __future__ import annotations

import re

# Control characters (C0, DEL and C1), line and paragraph separators, the marks that reorder text,
# and lone surrogates, which cannot be encoded. str.isprintable is too strict: it refuses no-break
# spaces, and the joiners that Persian is written with.
_UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
# A survey's question, as the name of a column, fits in this many characters.
_LONGEST_LABEL = 200


def printable(text: object) -> str:
    """Escape every character that a terminal would act on, line breaks included.

    Backslashes are left alone, so paths stay readable and escaping twice changes nothing.
    """
    return _UNSAFE.sub(lambda match: match.group().encode("unicode_escape").decode(), str(text))


def shortened(label: object, longest: int = _LONGEST_LABEL) -> str:
    """Return a name or a label as printable text, without its middle if it is very long."""
    text = str(label)
    if len(text) > longest:
        text = f"{text[: longest // 2]}...{text[3 - longest // 2 :]}"
    return printable(text)


def listed(names: list[str], word: str) -> str:
    return joined(list(map(shortened, names)), word)


def joined(items: list[str], word: str) -> str:
    return f" {word} ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else items[0]
