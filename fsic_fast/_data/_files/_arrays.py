"""What the readers of all formats do to Arrow arrays."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from fsic_fast._data._extras import import_extra

# 16 MB. Smaller batches make a Parquet file a third slower to test.
BATCH_VALUES = 2**21


class Lazy:
    """A module of an extra, imported when it is first used."""

    def __init__(self, module: str, extra: str = "files") -> None:
        self._module, self._extra = module, extra

    def __getattr__(self, name: str) -> Any:
        return getattr(import_extra(self._module, self._extra), name)


pa, pc = Lazy("pyarrow"), Lazy("pyarrow.compute")


def rows_per_batch(widths: Iterable[int]) -> int:
    return max(512, BATCH_VALUES // max(1, sum(widths)))


def width(kind: Any) -> int:
    return int(getattr(kind, "list_size", 1))


def is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string())


def list_sizes(lists: Any) -> set[int]:
    present = lists.drop_null()  # A file with only nulls may not have a list type.
    return set(pc.list_value_length(present).unique().tolist()) if len(present) else set()


def as_vectors(lists: Any, name: str, kind: Any) -> Any:
    """Give lists a type of fixed size."""
    if sizes := list_sizes(lists) - {kind.list_size}:
        fault = f"has lists of {min(sizes)} and of {kind.list_size} values"
        raise ValueError(f"column {name!r} {fault}; vectors need one length")
    return lists.cast(kind)


def _value(word: str, kind: Any) -> Any:
    """Return an array of what a word spells in this type: null, if the type cannot hold it."""
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pa.array([word]).cast(kind)
    with suppress(pa.ArrowInvalid):
        if pa.types.is_integer(kind):  # as in -999.0
            return pa.array([word]).cast("float64").cast(kind)
        if getattr(kind, "tz", None):  # A time without a zone is in the column's.
            return pc.assume_timezone(pa.array([word]).cast(pa.timestamp(kind.unit)), kind.tz)
    return pa.nulls(1, kind)


def without(array: Any, words: Sequence[str]) -> Any:
    """Make null the values that these words spell, in the array's own type and precision."""
    kind = array.type
    if not words or pa.types.is_boolean(kind):
        return array
    if pa.types.is_dictionary(kind):
        is_gone = without(array.dictionary, words).is_null().take(array.indices)
        codes = pc.if_else(is_gone, None, array.indices)
        return pa.DictionaryArray.from_arrays(codes, array.dictionary, ordered=kind.ordered)
    if pa.types.is_fixed_size_list(kind):
        values = array.values.slice(array.offset * kind.list_size, len(array) * kind.list_size)
        return type(array).from_arrays(without(values, words), type=kind, mask=array.is_null())
    codes = pa.concat_arrays([_value(word, kind) for word in words]).drop_null()
    if not len(codes):
        return array
    if kind == pa.float16():  # Arrow cannot compare these.
        array, codes = array.cast(pa.float32()), codes.cast(pa.float32())
    is_gone = pc.is_in(array, codes)
    if is_text(kind):  # pandas writes the code -999 as -999.0 in a column that has gaps.
        whole = pc.replace_substring_regex(array, r"^(-?\d+)[.,]0+$", r"\1")
        is_gone = pc.or_(is_gone, pc.is_in(whole, codes))
    return pc.if_else(is_gone, None, array)
