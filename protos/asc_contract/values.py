"""Ids, scalars and columns as plain Python values, whichever library they come from.

Documents, queries and filters all come through here, so a filter on a value matches the
documents that were indexed with it. NumPy is imported only for a value that needs it.
"""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from decimal import Decimal
from operator import index
from reprlib import repr as brief
from typing import Any
from uuid import UUID

from asc_contract.limits import MAX_ID_BYTES

Id = str | int | UUID | Decimal

MAX_ID_DIGITS = 4000  # more than any id has; writing out 1E+999999999 would take minutes
NARROW_ARROW_TYPES = {"float": "float32", "halffloat": "float16"}


def id_text(id_: Any) -> str:
    """An integer or a whole decimal becomes its digits, and a UUID its text. Raises ValueError."""
    if isinstance(id_, str):
        return id_.encode().decode()  # which refuses a lone surrogate
    if isinstance(id_, UUID):
        return str(id_)
    if isinstance(id_, Decimal) and id_.is_finite() and id_.adjusted() < MAX_ID_DIGITS:
        id_ = int(id_) if id_ == int(id_) else id_
    try:
        if not isinstance(id_, bool):
            return str(index(id_))
    except TypeError:
        pass
    advice = "; have pandas write with orient='records'" * isinstance(id_, dict)
    raise ValueError(f"the id must be a string or an integer, not {brief(id_)}{advice}")


def checked_id(value: object) -> str:
    """The text that a document's id is stored as. Raises ValueError."""
    if value is None:
        raise ValueError("the id is empty")
    if not 0 < len((id_ := id_text(value)).encode()) <= MAX_ID_BYTES:
        raise ValueError(f"id {brief(id_)} must be 1 to {MAX_ID_BYTES} bytes long")
    return id_


def listed_ids(given: Any) -> list[str]:
    """The ids in an iterable, or in a table of one column. Raises ValueError."""
    if (names := column_names(given)) is not None:
        labels = list(filter(None, getattr(getattr(given, "index", None), "names", ())))
        if len(names) != 1 or labels:  # the id could be any column, or the frame's index
            raise ValueError(f"the table has {brief(labels + names)}; pass its column of ids alone")
        given = given[names[0]]
    if isinstance(given := from_library(given), str | bytes) or not isinstance(given, Iterable):
        raise ValueError(f"expected ids as a list of strings or integers, not {brief(given)}")
    return list(map(id_text, given))


def column_names(given: Any) -> list[Any] | None:
    """The names of a table's columns, or None for anything that is not a table."""
    for attribute in ("column_names", "columns"):
        if hasattr(type(given), attribute):  # a pandas Series has an attribute for each label
            return None if (names := getattr(given, attribute)) is None else list(names)
    return None


def is_narrow(dtype: Any) -> bool:
    """Whether this NumPy type is float32 or float16."""
    return bool(dtype.kind == "f" and dtype.itemsize < 8)


def from_library(value: Any) -> Any:
    """Turns a scalar or a column of NumPy, pandas or Arrow into a Python value or a list.

    Anything else is returned unchanged. A float32 becomes the number that it prints as, because a
    plain cast would turn 4.7 into 4.699999809265137, which fails the filter `>= 4.7`.
    """
    if hasattr(value, "as_py"):  # a scalar of Arrow's
        narrow = value.is_valid and NARROW_ARROW_TYPES.get(str(value.type))
        return _from_numpy(value.as_py(), narrow) if narrow else value.as_py()
    if hasattr(value, "to_pylist"):
        return list(map(from_library, value))
    if hasattr(value, "to_numpy") or hasattr(value, "dtype"):
        import numpy as np

        if isinstance(value, np.ndarray | np.generic) or (
            hasattr(value, "to_numpy") and is_narrow(np.asarray(value).dtype)
        ):
            return _from_numpy(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if getattr(value, "ndim", 0) == 1 else value


def for_json(value: Any) -> object:
    """A JSON encoder's hook for pandas' times, NumPy's arrays and scalars, and mappings."""
    if isinstance(value, timedelta):
        microseconds = timedelta.__floordiv__(value, timedelta(microseconds=1))
        return iso_duration(1000 * microseconds + getattr(value, "nanoseconds", 0))
    if hasattr(value, "isoformat"):
        return value.isoformat() if value == value else None
    if type(value).__module__.startswith("numpy") and hasattr(value, "dtype"):
        return from_library(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"metadata holds {brief(value)}, which JSON cannot")


def iso_duration(nanoseconds: int) -> str:
    """A duration such as P1DT0.5S: how a timedelta is stored, but with room for nanoseconds."""
    days, rest = divmod(abs(nanoseconds), 86_400 * 10**9)
    seconds, fraction = divmod(rest, 10**9)
    digits = f".{fraction:09}".rstrip("0") if fraction else ""
    day_part = f"{days}D" if days or not rest else ""
    return f"{'-' * (nanoseconds < 0)}P{day_part}{f'T{seconds}{digits}S' if rest else ''}"


def _from_numpy(value: Any, dtype: str | None = None) -> Any:
    import numpy as np

    array = np.asanyarray(value, dtype)
    if array.dtype.kind in "mM":  # with nanoseconds, `tolist` would give integers
        return array.astype(f"{array.dtype.kind}8[us]").tolist()
    if not is_narrow(array.dtype):
        return (array.astype(float) if array.dtype.kind == "f" else array).tolist()
    if array.ndim:
        return list(map(_from_numpy, array))
    return float(np.format_float_scientific(array.flat[0]))
