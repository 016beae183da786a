"""Users' names and labels on an axis."""

from fsic_fast._data._text import printable

# A longer text would squeeze the picture.
LONGEST_TICK = 30


def tick_text(name: str) -> str:
    return printable(name if len(name) <= LONGEST_TICK else f"{name[: LONGEST_TICK - 1]}…")
