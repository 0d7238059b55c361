"""Which documents may be hits, in the part of MongoDB's language that docs/filters.md describes."""

from collections.abc import Callable, Iterator, Mapping
from datetime import date
from decimal import Decimal
from hashlib import blake2b
from numbers import Integral, Real
from operator import length_hint
from reprlib import repr as brief
from typing import Any
from uuid import UUID

import msgspec

from asc_contract import limits
from asc_contract.errors import InvalidQueryError
from asc_contract.values import from_library, id_text

OPERATORS = ("$eq", "$ne", "$in", "$nin", "$gt", "$gte", "$lt", "$lte", "$exists")
ID_FIELDS = ("id", "_id")
INTEGERS = range(-(2**63), 2**64)
MAPPINGS = (dict, Mapping)  # the first is quicker to test for
PLAIN_TYPES = (str, int, float, bool, list, type(None))
_plain = str.__str__  # a subclass's own text, where `str` would give the name of an enum's member


def path_of(field: str) -> str | None:
    """The field's path within the metadata, or None for the document's id."""
    return None if field in ID_FIELDS else field.removeprefix("metadata.")


class Comparison(msgspec.Struct, frozen=True, array_like=True):
    field: str
    operator: str
    operand: Any  # a JSON scalar, or a list of them. Dates and ids are strings.

    @property
    def path(self) -> str | None:
        return path_of(self.field)


class FilterGroup(msgspec.Struct, array_like=True):
    """A document must pass every comparison, all of `all_of`, one of `any_of` if that has any
    members, and none of `none_of`.
    """

    comparisons: list[Comparison] = []
    all_of: list["FilterGroup"] = []
    any_of: list["FilterGroup"] = []
    none_of: list["FilterGroup"] = []

    def walk(self) -> Iterator["FilterGroup"]:
        """This group and every group within it."""
        yield self
        for group in (*self.all_of, *self.any_of, *self.none_of):
            yield from group.walk()


class FilterBuilder:
    """Makes and checks the nodes of one filter, whether it is read from a dict or from protobuf.

    It counts as it goes, so a filter past the limits is refused before all of it has been read.
    `unwrap` turns an operand of the source's own type into a scalar, or a list of such operands.
    """

    def __init__(self, unwrap: Callable[[Any], Any] = from_library) -> None:
        self._unwrap = unwrap
        self._conditions = self._values = 0

    def group(self, depth: int) -> FilterGroup:
        """An empty group, for the caller to fill. The outermost has depth 0."""
        if depth > limits.MAX_FILTER_DEPTH:
            raise ValueError(f"it nests deeper than {limits.MAX_FILTER_DEPTH} levels")
        if depth:
            self._count_condition()
        return FilterGroup()

    def comparison(self, field: str, operator: Any, operand: Any) -> Comparison:
        if len(field.encode()) > limits.MAX_FIELD_BYTES:
            raise ValueError(f"the name {brief(field)} is over {limits.MAX_FIELD_BYTES} bytes")
        self._count_condition()
        try:
            operand = self._operand(field in ID_FIELDS, operator, operand)
        except ValueError as error:
            raise ValueError(f"field {brief(field)}: {error}") from None
        return Comparison(_plain(field), _plain(operator), operand)

    def _operand(self, is_id: bool, operator: Any, given: Any) -> Any:
        equatable = self._id if is_id else self._value
        match operator:
            case "$eq" | "$ne":
                return equatable(given)
            case "$in" | "$nin":
                if not isinstance(given := self._unwrapped(given), list | tuple | set | frozenset):
                    raise ValueError(f"{operator} takes a list, not {brief(given)}")
                return list(map(equatable, given))
            case "$gt" | "$gte" | "$lt" | "$lte":
                return _ordered(is_id, operator, self._value(given))
            case "$exists":
                if (value := self._value(given)) not in (True, False):
                    raise ValueError(f"$exists takes true or false, not {brief(value)}")
                return bool(value)
        raise ValueError(
            f"the operators are {', '.join(OPERATORS)} and $not, not {brief(operator)}; for a "
            "field within an object, write its path, such as 'author.name'"
        )

    def _id(self, given: Any) -> str:
        """A whole number of any size stands for its digits, as it does in a corpus."""
        if type(given) is str:  # as nearly all are, and a filter can list 100,000
            self._count_value()
            return given
        value = self._unwrapped(given)
        is_number = isinstance(value, (int, Decimal, Integral)) and not isinstance(value, bool)
        if not isinstance(id_ := self._value(id_text(value) if is_number else value), str):
            raise ValueError(f"an id is a string or an integer, not {brief(id_)}")
        return id_

    def _value(self, given: Any, is_within_list: bool = False) -> Any:
        self._count_value()
        if (value := self._unwrapped(given)) is None or type(value) in (str, bool):
            return value
        if isinstance(value, Decimal) and not value.is_nan():
            # Stored metadata is JSON, in which only bare digits are read as an integer.
            value = int(value) if value.as_tuple().exponent == 0 else float(value)
        if isinstance(value, (int, Integral)):
            if int(value) in INTEGERS:
                return int(value)
        elif isinstance(value, (float, Real)) and value == value:
            return float(value)
        elif isinstance(value, str):
            return _plain(value)
        elif isinstance(value, date | UUID):
            return value.isoformat() if isinstance(value, date) else str(value)
        elif isinstance(value, list | tuple) and not is_within_list:
            return [self._value(each, True) for each in value]
        raise ValueError(
            "expected a string, number (of up to 64 bits), boolean, date or null, or a list of "
            f"those, not {brief(value)}"
        )

    def _unwrapped(self, given: Any) -> Any:
        if type(given) in PLAIN_TYPES or isinstance(given, str):
            return given
        self._check_room(length_hint(given))  # a huge column would be slow to convert
        return self._unwrap(given)

    def _count_condition(self) -> None:
        self._conditions += 1
        if self._conditions > limits.MAX_FILTER_CONDITIONS:
            raise ValueError(f"it has over {limits.MAX_FILTER_CONDITIONS:,} conditions; use $in")

    def _count_value(self) -> None:
        self._check_room(1)
        self._values += 1

    def _check_room(self, values: int) -> None:
        if self._values + values > limits.MAX_FILTER_VALUES:
            raise ValueError(f"it has over {limits.MAX_FILTER_VALUES:,} values")


def _ordered(is_id: bool, operator: str, value: Any) -> Any:
    if value is None or isinstance(value, list) or (is_id and not isinstance(value, str)):
        wanted = "a string, as ids are" if is_id else "a number, a date or a string"
        raise ValueError(f"{operator} takes {wanted}, not {brief(value)}")
    if not is_id and isinstance(value, str) and len(value.encode()) > limits.MAX_ORDERED_BYTES:
        raise ValueError(f"{operator} takes a string of up to {limits.MAX_ORDERED_BYTES} bytes")
    return value


def _parse(given: Any, builder: FilterBuilder | None = None, depth: int = 0) -> FilterGroup:
    """Reads MongoDB's syntax. A list of filters means `$and`."""
    builder = builder or FilterBuilder()
    group = builder.group(depth)
    if isinstance(given, list):
        given = {"$and": given} if given else {}
    if not isinstance(given, MAPPINGS):
        raise ValueError(f"expected an object such as {{'year': 2020}}, not {brief(given)}")
    for key, value in given.items():
        if not isinstance(key, str):
            raise ValueError(f"a field's name must be a string, not {brief(key)}")
        if not key.startswith("$"):
            operations = value if isinstance(value, MAPPINGS) and value else {"$eq": value}
            for operator, operand in operations.items():
                if operator == "$not":
                    group.none_of.append(_parse({key: operand}, builder, depth + 1))
                else:
                    group.comparisons.append(builder.comparison(key, operator, operand))
        elif key == "$not":
            group.none_of.append(_parse(value, builder, depth + 1))
        elif key not in ("$and", "$or"):
            raise ValueError(f"expected a field, $and, $or or $not, not {brief(key)}")
        elif isinstance(value, list | tuple) and value:
            members = group.all_of if key == "$and" else group.any_of
            members += (_parse(each, builder, depth + 1) for each in value)
        else:
            raise ValueError(f"{key} takes a list of one or more filters, not {brief(value)}")
    return group


class Filter:
    """A checked filter, read from MongoDB's syntax by default. Raises InvalidQueryError."""

    def __init__(self, given: Any, read: Callable[[Any], FilterGroup] = _parse) -> None:
        try:
            self.root = read(given)
            # Equal filters have equal digests, so a shard can keep each one's bitmap.
            self.digest = blake2b(msgspec.msgpack.encode(self.root), digest_size=20).digest()
        except ValueError as error:
            raise InvalidQueryError(f"filter: {error}") from None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Filter) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    @property
    def has_empty_part(self) -> bool:
        """Whether it, or a filter within it, has no condition and so passes every document."""
        return FilterGroup() in self.root.walk()
