"""Arrow's columns as lists of Python values.

Arrow's own `to_pylist` is not enough. It turns a float32 4.7 into 4.699999809265137, needs pandas
for nanoseconds, and pads each struct with None for the keys that only other rows have.
"""

from datetime import datetime
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from asc_contract.values import iso_duration
from asc_core.reading.values import widened

NARROW_FLOATS = (pa.float16(), pa.float32())
LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)


def column_values(array: Any, are_weights: bool = False) -> list[Any]:
    """With `are_weights`, floats keep their exact values and a map's null values are dropped."""
    kind = array.type
    if not len(array):  # an empty array may have no buffers
        return []
    if isinstance(array, pa.ChunkedArray):
        return [value for chunk in array.chunks for value in column_values(chunk, are_weights)]
    if isinstance(kind, pa.StructType):
        return _with_nulls(array, _objects(array, are_weights))
    if isinstance(kind, pa.MapType):
        return _with_nulls(array, _maps(array, are_weights))
    if isinstance(kind, LISTS):
        values = iter(column_values(array.flatten(), are_weights))
        lengths = pc.list_value_length(array).to_pylist()
        return [None if length is None else list(islice(values, length)) for length in lengths]
    if isinstance(kind, pa.DictionaryType):
        return column_values(array.dictionary_decode(), are_weights)
    if isinstance(kind, pa.RunEndEncodedType):
        return column_values(pc.run_end_decode(array), are_weights)
    if isinstance(kind, pa.BaseExtensionType) and array.storage.type.num_fields:
        return column_values(array.storage, are_weights)
    if kind in NARROW_FLOATS:
        numbers = _numbers(array, f"f{kind.byte_width}")
        return _with_nulls(array, (numbers if are_weights else widened(numbers)).tolist())
    if getattr(kind, "unit", None) == "ns":
        return _with_nulls(array, _nanosecond_times(array))
    return list(array.to_pylist())


def has_narrow_floats(kind: Any) -> bool:
    inner = (kind.field(number).type for number in range(kind.num_fields))
    return kind in NARROW_FLOATS or any(map(has_narrow_floats, inner))


def _objects(array: Any, are_weights: bool) -> list[Any]:
    objects: list[dict[str, Any]] = [{} for _ in range(len(array))]
    for field, column in zip(array.type, array.flatten(), strict=True):
        if column.null_count < len(column):
            name = field.name
            for each, value in zip(objects, column_values(column, are_weights), strict=True):
                if value is not None:
                    each[name] = value
    return objects


def _maps(array: Any, are_weights: bool) -> list[Any]:
    offsets = array.offsets.to_pylist()
    entries = array.values[offsets[0] : offsets[-1]]
    keys, values = (column_values(each, are_weights) for each in entries.flatten())
    pairs, maps = zip(keys, values, strict=True), []
    for start, end in pairwise(offsets):
        maps.append(found := dict(islice(pairs, end - start)))
        if len(found) < end - start:
            raise ValueError("a map has a key twice")
    if are_weights and entries.field(1).null_count:
        return [{k: v for k, v in each.items() if v is not None} for each in maps]
    return maps


def _nanosecond_times(array: Any) -> list[Any]:
    """Python's times stop at microseconds, so a more precise time becomes ISO text."""
    kind, counts = array.type, _numbers(array, "i8")
    if isinstance(kind, pa.DurationType):
        return list(map(iso_duration, counts.tolist()))
    if array.null_count:  # the bytes under a null can be anything
        counts = np.where(array.is_valid().to_pylist(), counts, 0)
    micro, nano = np.divmod(counts, 1000)
    coarse = pa.timestamp("us", kind.tz) if isinstance(kind, pa.TimestampType) else pa.time64("us")
    times = pa.Array.from_buffers(coarse, len(array), [None, pa.py_buffer(micro)]).to_pylist()
    return [_iso_time(t, n) if n else t for t, n in zip(times, nano.tolist(), strict=True)]


def _iso_time(time: datetime, nanoseconds: int) -> str:
    whole, _, rest = time.isoformat(timespec="microseconds").partition(".")
    return f"{whole}.{rest[:6]}{nanoseconds:03}{rest[6:]}"


def _numbers(array: Any, dtype: str) -> NDArray[Any]:
    """A view of the values, whether or not they are null."""
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]


def _with_nulls(array: Any, values: list[Any]) -> list[Any]:
    if not array.null_count:
        return values
    are_valid = array.is_valid().to_pylist()
    return [value if is_valid else None for value, is_valid in zip(values, are_valid, strict=True)]
