"""How `pairwise` codes each column of a table, and the features of the codes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fsic_fast._core._bins import MAX_BINS, cut, is_constant
from fsic_fast._core._columns import column_codes
from fsic_fast._core._panels import BIN_MULTIPLE, DEPTH, Panel
from fsic_fast._core._threads import map_in_order
from fsic_fast._data._columns import Categories
from fsic_fast._data._each_column import Entry
from fsic_fast._data._gaps import GAP, MISSING
from fsic_fast._data._levels import check_levels
from fsic_fast._data._pair import MIN_ROWS
from fsic_fast._general._bins._bins import n_bins_in_use, n_even_bins
from fsic_fast._general._bins._census import ColumnCensus, LabelCensus, NumberCensus
from fsic_fast._general._bins._ids import Ids
from fsic_fast._general._features._coarse import MAX_COARSE_WAVES, coarse_features, n_coarse_waves
from fsic_fast._typing import Floats, Floats32, Indices

# Up to this many labels, a matrix product of their indicators is faster than counting.
FEW_LABELS = 12
# The smooth features of a panel, such that a tile's products run at speed and stay in the cache.
PANEL_FEATURES = 384
# The labels of a counted panel, such that the tables of a tile take 10 MiB.
PANEL_LABELS = 1152
# Most patterns follow the order of an ordered category, so its labels get this share of α.
LABELS_WEIGHT = 0.2
CONSTANT_WHERE_PRESENT = (
    "it is constant where present, and its {:,} blanks count as missing; to test them as a "
    'label, pass nan_policy="label"'
)

# Of shape (a panel's columns, rows). A missing value has the largest code of the type.
Codes: TypeAlias = NDArray[np.unsignedinteger[Any]]


class Coding(NamedTuple):
    """One way to read a column: as numbers if there is a `sample`, and else as labels.

    `numbers` maps each label to its code, or to the number that it stands for.
    """

    column: int
    sample: Floats | None
    numbers: dict[str, int] | None = None
    n_features: int = DEPTH
    # For whole numbers that are read as labels. Any that the census missed share the first.
    ids: Ids | None = None
    # Values that join the sample.
    ends: tuple[float, ...] = ()

    @property
    def is_counted(self) -> bool:
        return self.n_features > FEW_LABELS

    def values(self, entry: Entry, rows: slice) -> Floats:
        """Return numbers to be binned, or the codes of labels. A gap is NaN."""
        if isinstance(entry, Categories):
            numbers = [(self.numbers or {}).get(level, np.nan) for level in entry.levels]
            return np.array([*numbers, np.nan])[entry.codes[rows]]
        assert not isinstance(entry, str)
        if self.numbers:  # Among labels, a batch of nothing but gaps reads as numbers.
            return np.where(entry[rows] == GAP, self.numbers.get(MISSING, np.nan), np.nan)
        return (self.ids.codes(entry[rows]) + 1) % self.n_features if self.ids else entry[rows]


@dataclass(frozen=True)
class PanelPlan:
    """A run of codings, at `places` in the results. Either all of them are counted, or none."""

    places: Indices
    codings: list[Coding]
    is_label: NDArray[np.uint8]
    offsets: Indices
    edges: Floats
    values: Floats32

    @classmethod
    def of(cls, places: list[int], codings: list[Coding], n_rows: int) -> "PanelPlan":
        is_label = np.array([coding.sample is None for coding in codings])
        samples = [(own.sample, own.ends) for own in codings if own.sample is not None]
        values = np.zeros((len(codings), DEPTH, 0), np.float32)
        edges: Floats = np.empty((0, 2))
        if samples:
            ordered = np.full((len(samples), max(len(a) + len(b) for a, b in samples)), np.nan)
            for padded, (sample, ends) in zip(ordered, samples, strict=True):
                padded[: len(sample)], padded[len(padded) - len(ends) :] = sample, ends
            ordered.sort()
            edges, counts = cut(ordered, n_even_bins(n_rows), MAX_BINS)
            n_bins = n_bins_in_use(edges)
            # Untied columns have the same counts, and so the same features.
            firsts: dict[bytes, int] = {}
            alike = [firsts.setdefault(own.tobytes(), i) for i, own in enumerate(counts)]
            distinct, kinds = np.unique(alike, return_inverse=True)
            features = coarse_features(counts[distinct, :n_bins], n_coarse_waves(n_rows))
            depth = features.shape[1] if features[:, DEPTH:].any() else DEPTH
            values = np.zeros((len(codings), depth, n_bins + -n_bins % BIN_MULTIPLE), np.float32)
            values[~is_label, :, :n_bins] = features[:, :depth].astype(np.float32)[kinds]
        offsets = np.cumsum([0, *(coding.n_features for coding in codings)], dtype=np.int64)
        return cls(np.array(places), codings, is_label.view(np.uint8), offsets, edges, values)

    @property
    def is_counted(self) -> bool:
        return self.codings[0].is_counted

    @property
    def is_of_ids(self) -> bool:
        return self.codings[0].ids is not None

    @property
    def code_type(self) -> np.dtype[np.unsignedinteger[Any]]:
        return np.dtype(np.uint32 if self.is_counted else np.uint8)

    def compiled(self, codes: Codes | None = None) -> Panel:
        return Panel(self.is_label, self.offsets, self.values, codes)

    def encode(self, entries: Sequence[Entry], rows: slice) -> Codes:
        """Return the codes of some rows, of shape (codings, rows)."""
        codes = np.empty((len(self.codings), rows.stop - rows.start), self.code_type)
        numbers = []
        for own, coding in zip(codes, self.codings, strict=True):
            values = coding.values(entries[coding.column], rows)
            if coding.sample is None:
                own[:] = np.where(values == values, values, np.iinfo(codes.dtype).max)
            else:
                numbers.append(values)
        if numbers:
            codes[self.is_label == 0] = column_codes(numbers, codes.shape[1], self.edges)
        return codes


@dataclass(frozen=True)
class TablePlan:
    """Each column has the place of its index. An ordered category, or whole numbers that may be
    ids, are there as numbers, and have a second place, after all others, as labels."""

    panels: list[PanelPlan]
    # Those columns, and the weight of their labels.
    read_twice: dict[int, float]
    reasons: dict[int, str]
    width: int
    n_rows: int
    # The most rows that a coded column misses.
    most_gaps: int

    @classmethod
    def of(
        cls,
        census: list[ColumnCensus],
        n_rows: int,
        ids: dict[int, Ids],
        max_ids: float,
        n_features: int,
        n_threads: int,
    ) -> "TablePlan":
        """Beyond `max_ids`, a column's ids share labels. A panel has up to `n_features`."""
        reasons: dict[int, str] = {}
        codings: dict[int, Coding] = {}
        twice: dict[int, float] = {}
        for column, found in enumerate(census):
            if reason := fault_of(found, n_rows):
                reasons[column] = reason
            elif isinstance(found, NumberCensus):
                # A rare value that the sample missed still gets a bin, as the lowest or highest.
                is_whole = len(found.values) == found.n_present
                ends = () if is_whole else (found.low, found.high)
                codings[column] = Coding(column, found.values, ends=ends)
            elif isinstance(found, LabelCensus):
                is_flag = np.count_nonzero(found.counts) == 2
                as_numbers = is_flag or found.is_ordered
                codings[column] = _ranked(column, found) if as_numbers else _labelled(column, found)
                if found.is_ordered and not is_flag:
                    codings[len(census) + len(twice)] = _labelled(column, found)
                    twice[column] = LABELS_WEIGHT
        for column, own in ids.items():
            n_labels = int(max(min(len(own.values) + 1, max_ids), FEW_LABELS + 1))
            codings[len(census) + len(twice)] = Coding(column, None, None, n_labels, own)
            twice[column] = own.weight

        def plan(run: list[int]) -> PanelPlan:
            return PanelPlan.of(run, [codings[place] for place in run], n_rows)

        panels = list(map_in_order(plan, _runs(codings, n_features), n_threads))
        present = [
            f.n_present for i, f in enumerate(census) if i in codings and not isinstance(f, str)
        ]
        most_gaps = n_rows - min(present, default=n_rows)
        return cls(panels, twice, reasons, len(census), n_rows, most_gaps)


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
    if not (
        is_constant(found.low, found.high)
        if isinstance(found, NumberCensus)
        else found.counts.max() == n
    ):
        return ""
    return "it is constant" if n == n_rows else CONSTANT_WHERE_PRESENT.format(n_rows - n)


def ids_among(census: list[ColumnCensus], dates: set[int]) -> dict[int, Ids]:
    return {
        column: ids
        for column, found in enumerate(census)
        if isinstance(found, NumberCensus)
        and column not in dates
        and (ids := Ids.of(found.values, MAX_COARSE_WAVES))
    }


def _ranked(column: int, found: LabelCensus) -> Coding:
    """Let each label stand for its position. The sample keeps their shares, and has each once."""
    counts = np.ceil(found.counts * min(1, 2**14 / found.n_present)).astype(np.int64)
    numbers = {level: position for position, level in enumerate(found.levels)}
    return Coding(column, np.repeat(np.arange(len(counts), dtype=float), counts), numbers)


def _labelled(column: int, found: LabelCensus) -> Coding:
    used = np.flatnonzero(found.counts).tolist()
    return Coding(column, None, {found.levels[code]: i for i, code in enumerate(used)}, len(used))


def _runs(codings: dict[int, Coding], most_features: int) -> Iterator[list[int]]:
    """Divide the places among panels."""
    for sort in ((False, False), (True, False), (True, True)):
        limit = PANEL_LABELS if sort[0] else most_features
        run: list[int] = []
        n_features = 0
        for place in sorted(p for p, c in codings.items() if (c.is_counted, bool(c.ids)) == sort):
            if run and n_features + codings[place].n_features > limit:
                yield run
                run, n_features = [], 0
            run.append(place)
            n_features += codings[place].n_features
        if run:
            yield run
