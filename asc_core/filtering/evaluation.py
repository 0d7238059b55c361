"""Applies a filter to a part. Each comparison becomes ranges of keys to look up in a column."""

from math import inf
from typing import Any
from weakref import WeakKeyDictionary

from asc_contract.filter import Comparison, Filter, FilterGroup
from asc_core.deadlines import check_deadline
from asc_core.storage import keys
from asc_core.storage.part import Bitmap, StoredPart
from asc_core.storage.sorted_slots import SortedSlots

Range = tuple[bytes, bytes]  # the keys from the first, up to but not including the second

EVERY_KEY = (b"", b"\xff")
DAY = 86_400_000_000  # microseconds
# The deadline is checked once in this many values, which take a few milliseconds.
VALUES_AT_ONCE = 4096


class Lookup:
    """The ranges of keys that a comparison asks for."""

    def __init__(self, comparison: Comparison, deadline: float) -> None:
        self.path, operator, operand = comparison.path, comparison.operator, comparison.operand
        self._is_negated = operator in ("$ne", "$nin") or (operator == "$exists" and not operand)
        self._ranges: list[Range] = [EVERY_KEY] if operator == "$exists" else []
        self.operands_by_kind: dict[bytes, Any] = {}  # an example of each, for error messages
        values = {"$in": operand, "$nin": operand, "$exists": []}.get(operator, [operand])
        for first in range(0, len(values), VALUES_AT_ONCE):
            check_deadline(deadline)
            for value in values[first : first + VALUES_AT_ONCE]:
                self._ranges.append(equal := _equal_keys(self.path, value))
                self.operands_by_kind[equal[0][:1]] = value
        if operator in ("$gt", "$gte", "$lt", "$lte"):
            self._ranges = [_ordered_keys(self.path, operator, *self._ranges[0])]
        self._takes_missing = None in values  # as null equals a missing field

    def admitted(self, part: StoredPart, among: Bitmap, deadline: float) -> Bitmap:
        found = self._holders(part, self._ranges, deadline)
        if self._takes_missing:
            found |= among & ~self._holders(part, [EVERY_KEY], deadline)
        if among is not part.occupied:
            found &= among
        return among ^ found if self._is_negated else found

    def _holders(self, part: StoredPart, ranges: list[Range], deadline: float) -> Bitmap:
        found = part.empty_bitmap()
        column: SortedSlots
        if self.path is None:
            column, prefix = part.id_column, b""
        elif part.attributes:
            column, prefix = part.attributes, self.path.encode() + keys.SEPARATOR
        else:
            return found
        for first in range(0, len(ranges), VALUES_AT_ONCE):
            check_deadline(deadline)
            column.mark(prefix, ranges[first : first + VALUES_AT_ONCE], found)
        return found


class FilterEvaluator:
    """Works out a filter's lookups once, for any number of parts. Raises TimeoutError."""

    def __init__(self, filter_: Filter, deadline: float = inf) -> None:
        self._root = filter_.root
        comparisons = (each for group in self._root.walk() for each in group.comparisons)
        self._lookups = {id(each): Lookup(each, deadline) for each in comparisons}
        self.lookups = self._lookups.values()

    def admitted(self, part: StoredPart, among: Bitmap, deadline: float = inf) -> Bitmap:
        """The slots of `among` whose documents pass. `among` is not changed."""
        return self._admitted(self._root, part, among, deadline)

    def _admitted(
        self, group: FilterGroup, part: StoredPart, among: Bitmap, deadline: float
    ) -> Bitmap:
        check_deadline(deadline)
        for comparison in group.comparisons:
            among = self._lookups[id(comparison)].admitted(part, among, deadline)
        for member in group.all_of:
            among = self._admitted(member, part, among, deadline)
        for member in group.none_of:
            among = among ^ self._admitted(member, part, among, deadline)
        if not group.any_of:
            return among
        found = part.empty_bitmap()
        for member in group.any_of:
            found |= self._admitted(member, part, among, deadline)
        return found


_evaluators: WeakKeyDictionary[Filter, FilterEvaluator] = WeakKeyDictionary()


def evaluator_of(filter_: Filter, deadline: float) -> FilterEvaluator:
    """All the shards of a process share one, for as long as the call keeps its filter alive."""
    if (evaluator := _evaluators.get(filter_)) is None:
        _evaluators[filter_] = evaluator = FilterEvaluator(filter_, deadline)
    return evaluator


def _equal_keys(path: str | None, value: Any) -> Range:
    """The keys that equal a value. A date stands for its whole day."""
    is_text = path is not None and isinstance(value, str)
    if is_text and (moment := keys.microseconds(value)) is not None:
        span = DAY if len(value) == len("2024-12-31") else 1
        return keys.time_key(moment), keys.time_key(moment + span)
    key = value.encode() if path is None else keys.value_key(value)
    return key, key + b"\0"


def _ordered_keys(path: str | None, operator: str, start: bytes, end: bytes) -> Range:
    """The keys of the same kind that lie before or after those from `start` to `end`."""
    first, last = EVERY_KEY if path is None else (start[:1], bytes([start[0] + 1]))
    ranges = {
        "$gt": (end, last),
        "$gte": (start, last),
        "$lt": (first, start),
        "$lte": (first, end),
    }
    return ranges[operator]
