"""Which categories of a column get an indicator."""

import hashlib
from typing import Protocol

import numpy as np

from fsic_fast._data._columns import Categories, Column, Numbers
from fsic_fast._data._gaps import MISSING
from fsic_fast._data._schema import Schema
from fsic_fast._data._warnings import warn
from fsic_fast._typing import Indices
from fsic_fast.exceptions import NewLabelsWarning, PooledLabelsWarning

# The published tests give each label a column, so they keep this many.
MAX_LEVELS = 64
# The general test reads labels as codes, and keeps as many as its largest sample can hold.
MAX_GENERAL_LEVELS = 2**14
# More numerals than this, with hardly another label, are likely numbers read as text.
MAX_NUMERAL_LEVELS = 12
# Any sample misses some rare labels. More than this share of a batch is no longer rare.
NEW_LABELS_SHARE = 0.01


class Labels(Protocol):
    @property
    def levels(self) -> list[str]: ...
    @property
    def is_declared(self) -> bool: ...
    @property
    def is_ordered(self) -> bool: ...


def level_counts(column: Categories) -> Indices:
    return np.bincount(column.codes + 1, minlength=len(column.levels) + 1)[1:]


def rises(first: str, second: str) -> bool:
    """Two labels with no order of their own go by the alphabet: "no" and then "yes".

    The label for a gap is the higher, so that a rise means more gaps.
    """
    lower, higher = ((label == MISSING, label.casefold(), label) for label in (first, second))
    return lower < higher


def commonest_first(levels: list[str], counts: Indices, salt: str) -> Indices:
    """Return the codes in use, by falling count.

    Ties fall by a hash of the label. Breaking them by row would favour the same rows on
    both sides, which looks like dependence. So would the alphabet or a shared hash, as ids
    are often numbered in order of appearance: give each side its own `salt`.
    """
    used = np.flatnonzero(counts)
    salted = (f"{salt}:{levels[code]}".encode(errors="surrogatepass") for code in used)
    hashes = b"".join(hashlib.blake2b(text, digest_size=8).digest() for text in salted)
    return used[np.lexsort((np.frombuffer(hashes, "<u8"), -counts[used]))]


def _commonest_first_by_rows(column: Categories, side: str) -> Indices:
    """Likewise, but whatever the spelling: ties fall by a shuffle of the order of appearance.

    Each side has its own shuffle, so that the two do not favour the same rows.
    """
    counts, n_rows = level_counts(column), len(column.codes)
    used = np.flatnonzero(counts)
    if len(np.unique(counts[used])) < len(used):
        first_rows = np.full(len(counts) + 1, n_rows)  # The last serves the missing code.
        np.minimum.at(first_rows, column.codes, np.arange(n_rows))
        used = used[first_rows[used].argsort()]
        used = np.random.default_rng(list(side.encode())).permutation(used)
    return used[np.argsort(-counts[used], kind="stable")]


def leading_levels(column: Categories, side: str, max_levels: int) -> tuple[str, ...]:
    """Return the labels that are kept: the commonest, or quantiles if they are ordered."""
    if column.is_ordered:
        counts = level_counts(column)
        codes = np.flatnonzero(counts)
        if len(codes) > max_levels:
            rows_below = np.arange(max_levels) * counts.sum() / max_levels
            codes = np.unique(np.searchsorted(counts.cumsum(), rows_below, side="right"))
    elif max_levels == MAX_LEVELS:
        codes = commonest_first(column.levels, level_counts(column), side)[:max_levels]
    else:
        codes = _commonest_first_by_rows(column, side)[:max_levels]
    return tuple(column.levels[code] for code in codes) or ("",)


def check_levels(column: Labels, counts: Indices, label: str) -> int:
    """Return the number of labels in use, unless the text is hardly meant as categories."""
    n_used = int(np.count_nonzero(counts))
    if n_used <= 3 or (n_used <= MAX_NUMERAL_LEVELS and counts.max() > 1):
        return n_used
    levels = [column.levels[code] for code in np.argsort(-counts)[: min(n_used, MAX_LEVELS)]]
    if counts.max() == 1 and not column.is_ordered:
        raise ValueError(
            f"{label} is text that differs in every row, such as {levels[0]!r:.60}; "
            "drop it, or convert it to numbers"
        )
    numerals = [] if column.is_declared else list(filter(_is_numeral, levels))
    # Text of digits is an id. Only a fraction shows that amounts were read as text.
    has_fractions = any(float(text) % 1 > 0 for text in numerals)
    if has_fractions and len(numerals) > max(MAX_NUMERAL_LEVELS, 0.9 * len(levels)):
        raise ValueError(
            f"{label} is text that looks like numbers, such as {numerals[0]!r:.60}; "
            "convert it to numbers, or to a categorical dtype if these are labels"
        )
    return n_used


def chosen_levels(column: Categories, label: str, side: str, max_levels: int) -> tuple[str, ...]:
    """Check the labels and return the `leading_levels`, with a warning if some are merged."""
    n_used = check_levels(column, level_counts(column), label)
    if n_used > max_levels:
        merged = (
            f"neighbours are merged into at most {max_levels}"
            if column.is_ordered
            else f"all but the {max_levels} commonest are treated as one"
        )
        warn(
            f"{label} has {n_used} categories; {merged} (seen in {len(column.codes):,} rows)",
            PooledLabelsWarning,
        )
    return leading_levels(column, side, max_levels)


def _is_numeral(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def conform(column: Column, expected: Schema, index: int, n_rows: int, label: str) -> Column:
    """Check a column against the one that the plan knows. One that is all missing fits any."""
    levels = expected.levels.get(index)
    if isinstance(column, Numbers):
        if levels is None:
            return column
        if np.isnan(column.read(slice(None))).all():
            return Categories(np.full(n_rows, -1, dtype=np.int32), [])
        raise TypeError(f"{label} holds numbers, but the test was set up for categories")
    is_empty = column.codes.max(initial=-1) < 0
    if levels is None:
        if is_empty:
            return Numbers(np.full(n_rows, np.nan).__getitem__)
        raise TypeError(f"{label} holds categories, but the test was set up for numbers")
    if not is_empty and set(levels).isdisjoint(column.levels):
        warn(
            f"{label} has none of the labels of the first sample, such as {levels[0]!r:.60}",
            NewLabelsWarning,
        )
    elif index not in expected.ordered and len(levels) not in (MAX_LEVELS, MAX_GENERAL_LEVELS):
        counts, known = level_counts(column), set(levels)
        counts[[level in known for level in column.levels]] = 0
        if counts.sum() > NEW_LABELS_SHARE * n_rows:
            # Among many labels, each batch would name another, and so repeat the warning.
            example = f", such as {column.levels[counts.argmax()]!r:.60}" * (
                len(levels) < MAX_LEVELS
            )
            warn(
                f"{label} has labels that the first sample lacked{example}; "
                "all such are treated as one",
                NewLabelsWarning,
            )
    elif index in expected.ordered and not column.is_ordered:
        used = (column.levels[code] for code in np.flatnonzero(level_counts(column)))
        for unknown in sorted(set(used).difference(levels))[:1]:
            warn(
                f"{label} was ordered, but has no order here to place {unknown!r:.60} by; such "
                "labels count as below all others. Pass it as an ordered category",
                NewLabelsWarning,
            )
    return column
