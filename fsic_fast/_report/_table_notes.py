"""What the test saw in the table, apart from its findings."""

import hashlib
from typing import NamedTuple

import numpy as np

from fsic_fast._data._columns import Categories
from fsic_fast._data._strata import by_first_row
from fsic_fast._data._text import joined, printable
from fsic_fast._report._study import Study
from fsic_fast._report._words import counted

# Two columns are near-copies if each explains this share of the other, on most of their rows.
NEAR_COPY, SHARED_ROWS = 0.92, 0.8
# Their effect sizes with a target must also be this close.
ALIKE_EFFECTS = 0.02
# Fewer distinct whole numbers are too often amounts.
MIN_ID_ROWS = 30
# Each list of the section stops after this many entries.
MAX_LISTED = 30


class Note(NamedTuple):
    heading: str
    lines: list[str]


def near_copies(study: Study) -> dict[int, list[int]]:
    """Map each column that is shown to those that it stands for. The target is never folded.

    Each is a near-copy of the one that is shown, and not just of another in a chain.
    """
    rows = study.pairs.n_samples
    present = rows.max(axis=1)
    is_near = np.minimum(study.explained, study.explained.T) >= NEAR_COPY
    is_near &= rows >= SHARED_ROWS * np.maximum.outer(present, present)
    is_free, folds = study.is_tested.copy(), {}
    if study.target is not None:
        is_near[study.target] = is_near[:, study.target] = False
        # The little by which two columns differ may be just what the target follows.
        effects = study.effects[:, study.target]
        is_near &= np.abs(np.subtract.outer(effects, effects)) <= ALIKE_EFFECTS
    # The column with the fewest gaps stands for the others.
    for place in np.argsort(-present, kind="stable").tolist():
        if is_free[place]:
            folds[place] = np.flatnonzero(is_near[place] & is_free).tolist()
            is_free[[place, *folds[place]]] = False
    return dict(sorted(folds.items()))


def table_notes(
    study: Study, folds: dict[int, list[int]], ids: dict[int, str], warnings: list[str]
) -> list[Note]:
    names, pairs = study.names, study.pairs
    by_reason: dict[str, list[str]] = {}
    for name, whole in zip(names, pairs.columns_x, strict=True):
        if reason := pairs.reasons.get(whole):
            # An example of the text would be a row's own value, such as a person's name.
            is_id = "differs in every row" in reason
            own = (
                "it is text that differs in every row, as an id does"
                if is_id
                else printable(reason.split("; to test them")[0])
            )
            by_reason.setdefault(own, []).append(name)
    duplicates = _duplicates(study)
    equal = {place for own in duplicates for place in own[1:]}
    near = {place: [c for c in own if c not in equal] for place, own in folds.items()}
    notes = [
        Note("The rows", _of_rows(study)),
        Note("Ids", [f"{names[place]} {words}" for place, words in ids.items()]),
        Note(
            "Duplicate columns",
            [f"{_all([names[c] for c in own])} are equal." for own in duplicates],
        ),
        Note(
            "Near-copies",
            [
                f"{names[place]} stands for {_all([names[c] for c in own])}."
                for place, own in near.items()
                if own
            ],
        ),
        Note(
            "Left out",
            [f"{_all(own)}: {reason}." for reason, own in by_reason.items()]
            + [f"{line}." for line in pairs._untested_pairs()],
        ),
        Note(
            "Cautions",
            [*pairs._hints, *(f"{printable(own[0].upper() + own[1:])}." for own in warnings)],
        ),
    ]
    return [Note(heading, _capped(lines)) for heading, lines in notes if lines]


def _all(names: list[str]) -> str:
    shown = ", ".join(names[:MAX_LISTED]) + f" and {len(names) - MAX_LISTED:,} more"
    return shown if len(names) > MAX_LISTED else joined(names, "and")


def _capped(lines: list[str]) -> list[str]:
    n_more = len(lines) - MAX_LISTED
    return lines[:MAX_LISTED] + [f"The page leaves out {n_more:,} more of these."] * (n_more > 0)


def _of_rows(study: Study) -> list[str]:
    pairs, lines = study.pairs, []
    is_pair = np.triu(pairs.pvalue >= 0)
    models, worth = pairs.row_model[is_pair], pairs.effective_rows[is_pair]
    causes = {
        "ordered": "both columns follow the order of the rows, as series and panels do",
        "copies": "rows repeat one another's values, as after a join",
        "time series": "it matters that the rows are a time series",
        "groups": "it matters that the rows come in groups",
    }
    for model, cause in causes.items():
        if count := int(np.count_nonzero(models == model)):
            usual = counted(round(np.median(worth[models == model])), "independent row")
            lines.append(
                f"In {count:,} of the {counted(len(models), 'pair')}, {cause}. The q-values allow "
                f"for that. In a typical such pair, the rows count as {usual}."
            )
    if study.options["rows"] == "independent":
        lines.append("The rows were declared independent, so the test did not look at their order.")
    elif not lines:
        lines.append(
            "No pair of columns shows an order or copies, so the rows count as independent."
        )
    if study.options["weights"] is not None and len(worth):
        lines.append(
            f"With their weights, the rows of a typical pair count as {np.median(worth):,.0f}."
        )
    return lines


def ids_of(study: Study) -> dict[int, str]:
    """Whole numbers that differ in every row are ids if they are sorted, or leave few gaps."""
    found = {}
    for place, entry in enumerate(study.entries):
        if (
            isinstance(entry, np.ndarray)
            and len(entry) >= MIN_ID_ROWS
            and place not in study.source.dates
        ):
            if not (np.isfinite(entry).all() and (np.floor(entry) == entry).all()):
                continue
            steps = np.diff(np.sort(entry))
            if steps.all() and (np.diff(entry) > 0).all():
                found[place] = "numbers the rows, so its findings are about their order."
            elif steps.all() and np.median(steps) <= 2:
                found[place] = "differs in every row, as an id does. It is tested as a number."
    return found


def _duplicates(study: Study) -> list[list[int]]:
    alike: dict[bytes, list[int]] = {}
    for place in np.flatnonzero(study.is_tested).tolist():
        entry = study.entries[place]
        if isinstance(entry, Categories):
            firsts = np.sort(np.unique(entry.codes, return_index=True)[1])
            labels = [entry.levels[code] if code >= 0 else None for code in entry.codes[firsts]]
            content = repr(labels).encode() + by_first_row(entry.codes + np.int64(1)).tobytes()
        else:
            content = np.where(np.isnan(own := study.values(place)), np.nan, own + 0.0).tobytes()
        alike.setdefault(hashlib.blake2b(content).digest(), []).append(place)
    return [own for own in alike.values() if len(own) > 1]
