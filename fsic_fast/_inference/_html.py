"""Results as HTML, for notebooks. Every piece of text is escaped here."""

from collections.abc import Iterable, Sequence
from html import escape

from fsic_fast._data._text import printable


def as_html(
    title: str,
    header: Sequence[str],
    rows: Iterable[Sequence[str]],
    *,
    before: Iterable[str] = (),
    after: Iterable[str] = (),
) -> str:
    def tagged(tag: str, texts: Iterable[str]) -> str:
        return "".join(f"<{tag}>{escape(printable(text).strip())}</{tag}>" for text in texts)

    body = "".join(f"<tr>{tagged('td', row)}</tr>" for row in rows)
    table = f"<table><thead><tr>{tagged('th', header)}</tr></thead><tbody>{body}</tbody></table>"
    # These classes keep MathJax from reading a name with dollar signs as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore">{tagged("strong", [title])}'
        f"{tagged('p', before)}{table if body else ''}{tagged('p', after)}</div>"
    )
