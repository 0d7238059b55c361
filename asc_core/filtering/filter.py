"""MongoDB's filter language, as a tree whose leaves are ranges of keys."""

from collections.abc import Iterator, Mapping
from datetime import date
from decimal import Decimal
from hashlib import blake2b
from numbers import Integral, Real
from reprlib import repr as brief
from typing import Any
from uuid import UUID

import msgspec

from asc_contract import limits
from asc_contract.errors import InvalidQueryError
from asc_core.reading.records import checked_id
from asc_core.reading.values import from_library
from asc_core.storage import keys

Range = tuple[bytes, bytes]  # from the first up to the second

ID_FIELDS = ("id", "_id")
EVERY_KEY = (b"", b"\xff")
MAPPINGS = (dict, Mapping)  # the first is quicker to test for
DAY = 86_400_000_000  # microseconds
OPERATORS = "$eq, $ne, $in, $nin, $gt, $gte, $lt, $lte, $exists and $not"


class Match(msgspec.Struct, tag=True):
    """The documents that have a value in any of the ranges."""

    path: str | None  # None for the id
    ranges: list[Range]
    examples: dict[bytes, Any] = {}  # an operand of each kind, for a message


class All(msgspec.Struct, tag=True):
    nodes: list["Node"]


class Either(msgspec.Struct, tag=True):
    nodes: list["Node"]


class Not(msgspec.Struct, tag=True):
    node: "Node"


Node = Match | All | Either | Not


class Filter:
    """docs/filters.md has the language. A list of filters stands for them all.

    Raises InvalidQueryError.
    """

    def __init__(self, given: Mapping[str, Any] | list[Any]) -> None:
        parser = _Parser()
        try:
            self.root: Node = parser.filter(given, 0)
            self.digest = blake2b(msgspec.msgpack.encode(self.root), digest_size=20).digest()
        except ValueError as error:
            raise InvalidQueryError(f"filter: {error}") from None
        self.matches, self.has_empty_part = parser.matches, parser.has_empty_part


class _Parser:
    def __init__(self) -> None:
        self.matches: list[Match] = []
        self.has_empty_part = False
        self._conditions = self._values = 0

    def filter(self, given: object, depth: int) -> All:
        nodes: list[Node] = []
        for part in given if isinstance(given, list) else [given]:
            if not isinstance(part, MAPPINGS):
                raise ValueError(f"expected an object such as {{'year': 2020}}, not {brief(part)}")
            for key, value in part.items():
                nodes += self._clause(key, value, depth)
        self.has_empty_part |= not nodes
        return All(nodes)

    def _clause(self, key: object, value: Any, depth: int) -> Iterator[Node]:
        if not isinstance(key, str):
            raise ValueError(f"a field's name must be a string, not {brief(key)}")
        if not key.startswith("$"):
            yield from self._field(key, value, depth)
        elif key == "$not":
            yield Not(self._nested(value, depth))
        elif key not in ("$and", "$or"):
            raise ValueError(f"expected a field, $and, $or or $not, not {brief(key)}")
        elif not (isinstance(value, list | tuple) and value):
            raise ValueError(f"{key} takes a list of one or more filters, not {brief(value)}")
        else:
            yield (All if key == "$and" else Either)([self._nested(each, depth) for each in value])

    def _nested(self, given: object, depth: int) -> All:
        if depth == limits.MAX_FILTER_DEPTH:
            raise ValueError(f"it nests deeper than {limits.MAX_FILTER_DEPTH} levels")
        self._count(1, 0)
        return self.filter(given, depth + 1)

    def _field(self, name: str, value: object, depth: int) -> Iterator[Node]:
        if len(name.encode()) > limits.MAX_FIELD_BYTES:
            raise ValueError(f"the name {brief(name)} is over {limits.MAX_FIELD_BYTES} bytes")
        path = None if name in ID_FIELDS else name.removeprefix("metadata.")
        operations = value if isinstance(value, MAPPINGS) and value else {"$eq": value}
        for operator, operand in operations.items():
            if operator == "$not":
                yield Not(self._nested({name: operand}, depth))
                continue
            self._count(1, 0)
            try:
                yield self._comparison(path, operator, operand)
            except ValueError as error:
                raise ValueError(f"field {brief(name)}: {error}") from None

    def _comparison(self, path: str | None, operator: object, operand: Any) -> Node:
        match operator:
            case "$eq" | "$ne":
                node = self._among(path, [operand])
            case "$in" | "$nin":
                operand = from_library(operand)
                if not isinstance(operand, list | tuple | set | frozenset):
                    raise ValueError(f"{operator} takes a list, not {brief(operand)}")
                node = self._among(path, list(operand))
            case "$gt" | "$gte" | "$lt" | "$lte":
                return self._beyond(path, str(operator), self._plain(operand))
            case "$exists":
                if (operand := self._plain(operand)) not in (True, False):
                    raise ValueError(f"$exists takes true or false, not {brief(operand)}")
                node = self._match(path, [EVERY_KEY], [])
                return node if operand else Not(node)
            case _:
                raise ValueError(
                    f"the operators are {OPERATORS}, not {brief(operator)}; for a field within an "
                    "object, write its path, such as 'author.name'"
                )
        return Not(node) if operator in ("$ne", "$nin") else node

    def _among(self, path: str | None, operands: list[Any]) -> Node:
        values = list(map(self._id if path is None else self._plain, operands))
        node = self._match(path, [_range_of(path, value) for value in values], values)
        is_missing = Not(Match(path, [EVERY_KEY]))
        return Either([node, is_missing]) if None in values else node

    def _beyond(self, path: str | None, operator: str, value: object) -> Match:
        if value is None or isinstance(value, list) or not (path or isinstance(value, str)):
            wanted = "a number, a date or a string" if path else "a string, as ids are"
            raise ValueError(f"{operator} takes {wanted}, not {brief(value)}")
        if path and isinstance(value, str) and len(value.encode()) > limits.MAX_ORDERED_BYTES:
            raise ValueError(f"{operator} takes a string of up to {limits.MAX_ORDERED_BYTES} bytes")
        start, end = _range_of(path, value)
        first, last = EVERY_KEY if path is None else (start[:1], bytes([start[0] + 1]))
        ranges = {"$gt": (end, last), "$gte": (start, last), "$lt": (first, start)}
        return self._match(path, [ranges.get(operator, (first, end))], [value])

    def _match(self, path: str | None, ranges: list[Range], values: list[Any]) -> Match:
        examples = {start[:1]: value for (start, _), value in zip(ranges, values, strict=False)}
        self.matches.append(match := Match(path, ranges, examples))
        return match

    def _id(self, value: Any) -> Any:
        """A whole number of any size stands for its digits, as it does in a corpus."""
        if type(value) is not str:
            value = from_library(value)
            if isinstance(value, int | Decimal) and not isinstance(value, bool):
                value = checked_id(value)
        return self._plain(value)

    def _plain(self, value: Any, is_within_list: bool = False) -> Any:
        """As JSON would have it."""
        self._count(0, 1)
        if value is None or type(value) in (str, bool):
            return value
        if type(value) is int and -(2**63) <= value < 2**64:
            return value
        if isinstance(value, float) and value == value:
            return float(value)
        if isinstance(value, str | date):
            return str.__str__(value) if isinstance(value, str) else value.isoformat()
        if isinstance(value, UUID):
            return str(value)
        if (converted := from_library(value)) is not value:
            self._count(0, -1)  # it is counted again in its new form
            return self._plain(converted, is_within_list)
        if isinstance(value, Decimal) and not value.is_nan():
            # Stored metadata is JSON, in which only bare digits are read as an integer.
            value = int(value) if value.as_tuple().exponent == 0 else float(value)
        if isinstance(value, int | Integral) and -(2**63) <= int(value) < 2**64:
            return int(value)
        if isinstance(value, Real) and not isinstance(value, Integral) and value == value:
            return float(value)
        if isinstance(value, list | tuple) and not is_within_list:
            return [self._plain(each, True) for each in value]
        raise ValueError(
            "expected a string, number (of up to 64 bits), boolean, date or null, or a list of "
            f"those, not {brief(value)}"
        )

    def _count(self, conditions: int, values: int) -> None:
        self._conditions += conditions
        self._values += values
        if self._conditions > limits.MAX_FILTER_CONDITIONS:
            raise ValueError(f"it has over {limits.MAX_FILTER_CONDITIONS:,} conditions; use $in")
        if self._values > limits.MAX_FILTER_VALUES:
            raise ValueError(f"it has over {limits.MAX_FILTER_VALUES:,} values")


def _range_of(path: str | None, value: object) -> Range:
    """The keys that equal a value. A date stands for its whole day."""
    if path is None:
        if isinstance(value, bool) or not isinstance(value, str | int):
            raise ValueError(f"an id is a string or an integer, not {brief(value)}")
        key = str(value).encode()
    elif (
        isinstance(value, str)
        and len(value) == 10
        and (day := keys.microseconds(value)) is not None
    ):
        return keys.time_key(day), keys.time_key(day + DAY)
    else:
        key = keys.value_key(value)
    return key, key + b"\0"
