"""How `pairwise` codes each column of a table, and the features of the codes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fsic_fast._core._bins import MAX_BINS, cut, find_bins
from fsic_fast._core._panels import DEPTH, MISSING
from fsic_fast._core._shapes import shapes
from fsic_fast._data._columns import Categories
from fsic_fast._data._each_column import Entry
from fsic_fast._data._levels import check_levels, commonest_first
from fsic_fast._data._pair import MIN_ROWS
from fsic_fast._data._text import shortened
from fsic_fast._data._warnings import warn
from fsic_fast._general._bins._bins import n_bins_in_use, n_even_bins
from fsic_fast._general._bins._census import ColumnCensus, LabelCensus, NumberCensus
from fsic_fast._typing import Floats, Floats32, Indices
from fsic_fast.exceptions import PooledLabelsWarning

# The lines of `shapes` that a numeric column gets: the score, its square and cos 3πu.
FEATURES = (0, 1, 4)
# Rarer labels than these are pooled, so that a pair's table takes at most 8 MiB.
MAX_LABELS = 1024
# Up to this many labels, a matrix product of their indicators is faster than counting.
FEW_LABELS = 12
# The lines of a panel, such that a tile's products run at speed and stay in the cache.
PANEL_LINES = 384
# A column that is counted takes at least this many of a panel that is several times as long.
MIN_COUNTED_LINES = 60
# That is ten times, or three where the tables of a whole tile are held at once: 10 MiB.
COUNTED_STRETCH, SUMMED_STRETCH = 10, 3
CONSTANT_WHERE_PRESENT = (
    "it is constant where present, and its {:,} blanks count as missing; to test them as a "
    'label, fill them with one, such as "no"'
)


class Coding(NamedTuple):
    """One way to read a column: as numbers if there is a `sample`, and else as labels.

    `numbers` maps each label to its code, or to the number that it stands for.
    """

    column: int
    sample: Floats | None
    numbers: dict[str, int] | None = None
    n_lines: int = DEPTH

    @property
    def is_counted(self) -> bool:
        return self.n_lines >= FEW_LABELS


@dataclass(frozen=True)
class PanelPlan:
    """A run of codings, at `places` in the results. Either all of them are counted, or none."""

    places: Indices
    codings: list[Coding]
    is_label: NDArray[np.uint8]
    offsets: Indices
    edges: Floats
    values: Floats32
    n_values: Floats

    @classmethod
    def of(cls, places: list[int], codings: list[Coding], n_rows: int) -> "PanelPlan":
        is_label = np.array([coding.sample is None for coding in codings])
        samples = [coding.sample for coding in codings if coding.sample is not None]
        values, n_values = (
            np.zeros((len(codings), DEPTH, MAX_BINS), np.float32),
            np.zeros(len(codings)),
        )
        edges: Floats = np.empty((0, 2))
        if samples:
            ordered = np.full((len(samples), max(map(len, samples))), np.nan)
            for line, sample in zip(ordered, samples, strict=True):
                line[: len(sample)] = sample
            ordered.sort()
            edges, counts = cut(ordered, n_even_bins(n_rows), MAX_BINS)
            counts = np.ascontiguousarray(counts[:, : n_bins_in_use(edges)])
            values[~is_label, :, : counts.shape[1]] = _orthonormal_features(counts)
            n_values[~is_label] = np.count_nonzero(counts, axis=1)
        offsets = np.cumsum([0, *(coding.n_lines for coding in codings)], dtype=np.int64)
        return cls(
            np.array(places), codings, is_label.view(np.uint8), offsets, edges, values, n_values
        )

    def encode(self, entries: Sequence[Entry], rows: slice) -> NDArray[np.uint16]:
        """Return the codes of some rows, of shape (codings, rows)."""
        lines = np.empty((len(self.codings), rows.stop - rows.start))
        for line, coding in zip(lines, self.codings, strict=True):
            entry = entries[coding.column]
            if isinstance(entry, Categories):
                numbers = [(coding.numbers or {}).get(level, np.nan) for level in entry.levels]
                np.array([*numbers, np.nan]).take(entry.codes[rows], out=line, mode="wrap")
            else:
                line[:] = entry[rows]
        is_missing, is_number = np.isnan(lines), self.is_label == 0
        lines[is_missing] = 0
        codes = np.empty(lines.shape, np.uint16)
        codes[~is_number] = lines[~is_number]
        if is_number.any():
            bins = find_bins((lines if is_number.all() else lines[is_number]).T, self.edges)
            if bins is None:
                raise ValueError("the data changed between the two passes: a value is infinite")
            codes[is_number] = bins
        codes[is_missing] = MISSING
        return codes


def _orthonormal_features(counts: Floats) -> Floats:
    """Gram-Schmidt under each column's shares. A feature that repeats earlier ones becomes 0."""
    features = shapes(counts, FEATURES[-1] - 1, 0, 0).swapaxes(0, 1)[list(FEATURES)]
    shares = counts / counts.sum(axis=1, keepdims=True)
    features -= np.einsum("fcb,cb->fc", features, shares)[:, :, None]
    for index, feature in enumerate(features):
        variances = np.einsum("cb,cb->c", feature * shares, feature)
        feature *= np.where(variances > 1e-9, variances, np.inf)[:, None] ** -0.5
        later = features[index + 1 :]
        later -= np.einsum("fcb,cb->fc", later, feature * shares)[:, :, None] * feature
    return features.swapaxes(0, 1)


@dataclass(frozen=True)
class TablePlan:
    """Each column has the place of its index. An `ordered` one is there as numbers, and has a
    second place, after all others, as labels."""

    panels: list[PanelPlan]
    ordered: list[int]
    # Columns of two labels, which are coded as numbers but have no direction.
    unordered: list[int]
    reasons: dict[int, str]
    width: int
    n_rows: int
    # The largest share of the rows that a coded column misses.
    gap_share: float

    @classmethod
    def of(cls, census: list[ColumnCensus], names: Sequence[str], n_rows: int) -> "TablePlan":
        reasons: dict[int, str] = {}
        codings: dict[int, Coding] = {}
        ordered: list[int] = []
        unordered: list[int] = []
        for column, found in enumerate(census):
            if reason := fault_of(found, n_rows):
                reasons[column] = reason
            elif isinstance(found, NumberCensus):
                # A rare value that the sample missed still gets a bin, as the lowest or highest.
                is_whole = len(found.values) == found.n_present
                sample = (
                    found.values if is_whole else np.append(found.values, (found.low, found.high))
                )
                codings[column] = Coding(column, sample)
            elif isinstance(found, LabelCensus):
                is_flag = np.count_nonzero(found.counts) == 2
                as_numbers = is_flag or found.is_ordered
                codings[column] = (
                    _ranked(column, found) if as_numbers else _labelled(column, found, names)
                )
                if found.is_ordered and not is_flag:
                    codings[len(census) + len(ordered)] = _labelled(column, found, names)
                    ordered.append(column)
                elif is_flag and not found.is_ordered:
                    unordered.append(column)
        panels = _panels(codings, n_rows, COUNTED_STRETCH)
        present = [
            f.n_present for i, f in enumerate(census) if i in codings and not isinstance(f, str)
        ]
        gap_share = 1 - min(present, default=n_rows) / n_rows
        return cls(panels, ordered, unordered, reasons, len(census), n_rows, gap_share)

    def for_sums(self) -> "TablePlan":
        """Return the plan with fewer labels in a panel."""
        panels: list[PanelPlan] = []
        for panel in self.panels:
            codings = dict(zip(panel.places.tolist(), panel.codings, strict=True))
            is_counted = panel.codings[0].is_counted
            panels += _panels(codings, self.n_rows, SUMMED_STRETCH) if is_counted else [panel]
        return replace(self, panels=panels)


def fault_of(found: ColumnCensus, n_rows: int) -> str:
    """Return why a column cannot be tested, or nothing."""
    if isinstance(found, str):
        return found
    if isinstance(found, LabelCensus):
        try:
            check_levels(found, found.counts, "it")
        except ValueError as error:
            return str(error)
    if (n := found.n_present) < MIN_ROWS:
        return f"it has under {MIN_ROWS} values" if n else "it is missing in every row"
    if isinstance(found, NumberCensus) and (found.low == -np.inf or found.high == np.inf):
        return "it has an infinite value"
    if found.low < found.high if isinstance(found, NumberCensus) else found.counts.max() < n:
        return ""
    return "it is constant" if n == n_rows else CONSTANT_WHERE_PRESENT.format(n_rows - n)


def _ranked(column: int, found: LabelCensus) -> Coding:
    """Let each label stand for its position. The sample keeps their shares, and has each once."""
    counts = np.ceil(found.counts * min(1, 2**14 / found.n_present)).astype(np.int64)
    numbers = {level: position for position, level in enumerate(found.levels)}
    return Coding(column, np.repeat(np.arange(len(counts), dtype=float), counts), numbers)


def _labelled(column: int, found: LabelCensus, names: Sequence[str]) -> Coding:
    used = np.flatnonzero(found.counts)
    if len(used) > MAX_LABELS:
        used = commonest_first(found.levels, found.counts, salt=names[column])
        warn(
            f"{shortened(names[column])} has {len(used):,} labels; all but the "
            f"{MAX_LABELS - 1:,} commonest are treated as one",
            PooledLabelsWarning,
        )
    numbers = {found.levels[code]: min(i, MAX_LABELS - 1) for i, code in enumerate(used.tolist())}
    return Coding(column, None, numbers, min(len(used), MAX_LABELS) - 1)


def _panels(codings: dict[int, Coding], n_rows: int, stretch: int) -> list[PanelPlan]:
    return [PanelPlan.of(run, [codings[p] for p in run], n_rows) for run in _runs(codings, stretch)]


def _runs(codings: dict[int, Coding], stretch: int) -> Iterator[list[int]]:
    """Divide the places among panels."""
    for is_counted in (False, True):
        run: list[int] = []
        n_lines = 0
        for place in sorted(p for p, c in codings.items() if c.is_counted == is_counted):
            size = codings[place].n_lines
            size = max(size, MIN_COUNTED_LINES) // stretch if is_counted else size
            if run and n_lines + size > PANEL_LINES:
                yield run
                run, n_lines = [], 0
            run.append(place)
            n_lines += size
        if run:
            yield run
