"""Markdown tables, and their places in the docs."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

PAGE = Path(__file__).parents[2] / "docs" / "validation.md"
LEVELS = (0.05, 0.01)


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def format_size(pvalues: np.ndarray, alpha: float) -> str:
    size = np.mean(pvalues <= alpha)
    limit = 1.2 * alpha + 2 * math.sqrt(alpha * (1 - alpha) / len(pvalues))
    return f"{size:.3f}" if size <= limit else f"**{size:.3f}**"


def format_ratio(count: float, expected: float) -> str:
    """Give a size over α, in bold if it exceeds 2 by more than two standard errors."""
    ratio = count / expected
    return f"{ratio:.2f}" if ratio <= 2 + 2 * (2 / expected) ** 0.5 else f"**{ratio:.2f}**"


def write_table(name: str, table: str) -> None:
    """Replace what stands between the table's two markers."""
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    pattern = f"{re.escape(opening)}.*?{re.escape(closing)}"
    page = PAGE.read_text(encoding="utf-8")
    text, found = re.subn(pattern, lambda _: f"{opening}\n{table}\n{closing}", page, flags=re.S)
    if not found:
        raise SystemExit(f"{PAGE.name} has no place marked {opening}")
    PAGE.write_text(text, encoding="utf-8")
