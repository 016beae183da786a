"""Arrow's many types, as the few plain ones that hold the same values.

Arrow's own functions, and narwhals, know only some of its types, and which ones varies by release.
"""

import uuid
from typing import Any

import numpy as np

from fsic_fast._data._extras import import_extra

# Every whole number of this many digits fits an int64.
INT64_DIGITS = 18


def plain_type(kind: Any) -> Any:
    """Return the type that `plain_array` gives to an array of this type."""
    pa = import_extra("pyarrow", "files")
    types = pa.types
    if isinstance(kind, pa.BaseExtensionType):
        known = {"arrow.bool8": pa.bool_(), "arrow.uuid": pa.large_string()}
        return known.get(kind.extension_name) or plain_type(kind.storage_type)
    if types.is_run_end_encoded(kind):
        return plain_type(kind.value_type)
    if types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, plain_type(kind.value_type), kind.ordered)
    if types.is_list_view(kind) or types.is_large_list_view(kind):
        return pa.large_list(plain_type(kind.value_type))
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        inner = plain_type(kind.value_type)
        if inner == kind.value_type:
            return kind
        is_fixed = types.is_fixed_size_list(kind)
        return pa.list_(inner, kind.list_size) if is_fixed else pa.large_list(inner)
    if types.is_decimal(kind):
        if kind.scale:
            return pa.float64()
        # Long whole numbers are often ids, which floats would merge.
        return pa.int64() if kind.precision <= INT64_DIGITS else kind
    # A view may hold more bytes than the 32-bit offsets of a string can reach.
    if types.is_string_view(kind):
        return pa.large_string()
    if types.is_binary_view(kind) or types.is_fixed_size_binary(kind):
        return pa.large_binary()
    if types.is_float16(kind):
        return pa.float32()
    return pa.date32() if types.is_date64(kind) else kind


def plain_array(array: Any) -> Any:
    """Return an array, or a chunked array, in its plain type. One that has it is not copied."""
    pa = import_extra("pyarrow", "files")
    kind, plain = array.type, plain_type(array.type)
    if kind == plain:
        return array
    if isinstance(array, pa.ChunkedArray):
        return pa.chunked_array([plain_array(chunk) for chunk in array.chunks], plain)
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == "arrow.uuid":
            cells = array.storage.to_pylist()
            return pa.array([cell and str(uuid.UUID(bytes=cell)) for cell in cells], plain)
        return plain_array(array.storage).cast(plain)
    if pa.types.is_run_end_encoded(kind):
        # Arrow's own decoder refuses runs of views, of dictionaries and of extension types.
        rows = np.arange(array.offset, array.offset + len(array))
        runs = np.searchsorted(array.run_ends.to_numpy(), rows, side="right")
        return plain_array(array.values).take(runs)
    if pa.types.is_dictionary(kind):
        labels = plain_array(array.dictionary)
        return pa.DictionaryArray.from_arrays(array.indices, labels, ordered=kind.ordered)
    if pa.types.is_fixed_size_list(kind):
        values = array.values.slice(array.offset * kind.list_size, len(array) * kind.list_size)
        return pa.FixedSizeListArray.from_arrays(
            plain_array(values), type=plain, mask=array.is_null()
        )
    if pa.types.is_large_list(plain):
        lengths = array.value_lengths().fill_null(0).to_numpy()
        offsets = np.append(0, lengths.cumsum(dtype=np.int64))
        values = plain_array(array.flatten())
        return pa.LargeListArray.from_arrays(offsets, values, mask=array.is_null())
    if pa.types.is_decimal(kind):
        # The direct cast can miss the nearest float, so that 0.3 would differ from a float's 0.3.
        return array.cast(pa.large_string()).cast(plain)
    return array.cast(plain, safe=False)
