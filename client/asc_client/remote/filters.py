"""A filter as asc.v1's message. What it means, and most of what is wrong with it, a shard says."""

from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from numbers import Integral, Real
from reprlib import repr as brief
from typing import Any
from uuid import UUID

from asc_client.checks import id_text
from asc_contract.errors import InvalidQueryError
from asc_contract.limits import MAX_FILTER_DEPTH
from asc_protos.v1 import search_pb2 as pb

OPERATORS = {
    f"${name.removeprefix('OPERATOR_').lower()}": n for name, n in pb.Operator.items() if n
}
ID_FIELDS = ("id", "_id")
EQUALITIES = ("$eq", "$ne", "$in", "$nin")
PLAIN_TYPES = (str, int, float, bool, list)


def pack_filter(message: pb.Filter, given: object) -> None:
    try:
        _fill(message, given, 0)
    except (TypeError, ValueError) as error:
        raise InvalidQueryError(f"filter: {error}") from None


def _fill(message: pb.Filter, given: object, depth: int) -> None:
    if depth > MAX_FILTER_DEPTH:
        raise ValueError(f"it nests deeper than {MAX_FILTER_DEPTH} levels")
    message.SetInParent()
    for part in given if isinstance(given, list) else [given]:
        if not isinstance(part, Mapping):
            raise ValueError(f"expected an object such as {{'year': 2020}}, not {brief(part)}")
        for key, value in part.items():
            if not isinstance(key, str):
                raise ValueError(f"a field's name must be a string, not {brief(key)}")
            (_add_group if key.startswith("$") else _add_field)(message, key, value, depth)


def _add_group(message: pb.Filter, key: str, value: object, depth: int) -> None:
    if key == "$not":
        return _fill(message.none_of.add(), value, depth + 1)
    if key not in ("$and", "$or"):
        raise ValueError(f"expected a field, $and, $or or $not, not {brief(key)}")
    if not (isinstance(value, list | tuple) and value):
        raise ValueError(f"{key} takes a list of one or more filters, not {brief(value)}")
    if key == "$or" and message.any_of:  # a message has room for one choice
        message, depth = message.all_of.add(), depth + 1
    for each in value:
        _fill((message.all_of if key == "$and" else message.any_of).add(), each, depth + 1)


def _add_field(message: pb.Filter, name: str, value: Any, depth: int) -> None:
    operations = value if isinstance(value, Mapping) and value else {"$eq": value}
    for operator, operand in operations.items():
        if operator == "$not":
            _fill(message.none_of.add(), {name: operand}, depth + 1)
        elif operator in OPERATORS:
            comparison = message.comparisons.add(field=name, operator=OPERATORS[operator])
            is_set = isinstance(operand, set | frozenset) and operator in ("$in", "$nin")
            operand = list(operand) if is_set else operand
            if name in ID_FIELDS and operator in EQUALITIES:
                operand = _as_ids(operand, name)
            _set(comparison.value, operand, name, 2)
        else:
            raise ValueError(
                f"field {brief(name)}: the operators are {', '.join(OPERATORS)} and $not, not "
                f"{brief(operator)}; for a field within an object, write its path, such as "
                "'author.name'"
            )


def _as_ids(operand: Any, field: str) -> Any:
    """An id can be a whole number of any size, which the message can only carry as text."""

    def convert(value: Any) -> Any:
        is_number = isinstance(value := _from_library(value), int | Decimal)
        return id_text(value) if is_number and not isinstance(value, bool) else value

    try:
        is_list = isinstance(operand := _from_library(operand), list | tuple)
        return list(map(convert, operand)) if is_list else convert(operand)
    except ValueError as error:
        raise ValueError(f"field {brief(field)}: {error}") from None


def _from_library(value: Any) -> Any:
    """The Python value or list that a scalar or a column of NumPy, pandas or Arrow stands for.

    It must agree with `from_library` in the core, which an embedded client's filters go through.
    """
    if type(value) in PLAIN_TYPES or isinstance(value, date):
        return value
    import numpy as np  # only now, because a client of daemons seldom needs it

    if hasattr(value, "as_py"):
        width = {"float": np.float32, "halffloat": np.float16}.get(str(value.type))
        return _from_library(width(value.as_py())) if width and value.is_valid else value.as_py()
    if hasattr(value, "to_pylist"):
        return list(value)
    if isinstance(value, np.ndarray | np.generic) or hasattr(value, "to_numpy"):
        array: Any = np.asarray(value)
        if array.dtype in (np.float16, np.float32):  # a float32 4.7 means 4.7, as in a table
            return list(array) if array.ndim else float(np.format_float_scientific(array[()]))
        if array.dtype.kind in "mM":  # with nanoseconds, `tolist` would give integers
            return array.astype(f"{array.dtype.kind}8[us]").tolist()
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if getattr(value, "ndim", 0) == 1 else value


def _set(message: pb.Value, value: Any, field: str, lists_allowed: int) -> None:
    if isinstance(value := _from_library(value), Decimal) and not value.is_nan():
        # Stored metadata is JSON, in which only bare digits are read as an integer.
        value = int(value) if value.as_tuple().exponent == 0 else float(value)
    if isinstance(value, str | date):
        message.text = value if isinstance(value, str) else value.isoformat()
    elif isinstance(value, UUID):
        message.text = str(value)
    elif isinstance(value, bool):
        message.boolean = value
    elif isinstance(value, Integral) and -(2**63) <= int(value) < 2**64:
        setattr(message, "integer" if int(value) < 2**63 else "large_integer", int(value))
    elif isinstance(value, Real) and not isinstance(value, Integral):
        message.number = float(value)
    elif isinstance(value, list | tuple) and lists_allowed:
        message.list.SetInParent()
        for each in value:
            _set(message.list.values.add(), each, field, lists_allowed - 1)
    elif value is not None:
        raise ValueError(
            f"field {brief(field)}: expected a string, number (of up to 64 bits), boolean, date or "
            f"null, or a list of those, not {brief(value)}"
        )
