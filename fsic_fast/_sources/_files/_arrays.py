"""What the readers of all formats do to Arrow arrays."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

from fsic_fast._input._extras import import_extra

# Collects why columns cannot be read, by their names. With None, the first one is an error.
Faults: TypeAlias = dict[str, str] | None


def give_up(name: str, reason: str, faults: Faults) -> None:
    if faults is None:
        raise ValueError(reason) from None
    faults.setdefault(name, reason)


def values_per_row(types: Iterable[Any]) -> int:
    return sum(max(1, getattr(kind, "list_size", 1)) for kind in types)


def without(array: Any, values: Sequence[str] | Sequence[float]) -> Any:
    """Make these labels or numbers null. Numbers are matched in the array's own precision."""
    if not values:
        return array
    pa, compute = (import_extra(f"pyarrow{part}", "files") for part in ("", ".compute"))
    if pa.types.is_dictionary(array.type):
        is_gone = without(array.dictionary, values).is_null().take(array.indices)
        codes = compute.if_else(is_gone, None, array.indices)
        return pa.DictionaryArray.from_arrays(codes, array.dictionary, ordered=array.type.ordered)
    if pa.types.is_nested(array.type) or pa.types.is_boolean(array.type):
        return array
    held = []
    for value in values:
        # A value that the type cannot hold is not in the array.
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            held.append(pa.array([value]).cast(array.type))
    if not held:
        return array
    return compute.if_else(compute.is_in(array, pa.concat_arrays(held)), None, array)
