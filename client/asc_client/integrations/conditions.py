"""Builds ASC's filters from conditions that compare a field's whole value, as frameworks' do.

ASC also looks inside a list, and takes a date for its whole day. The index's schema shows where
the first would change the answer, and such a condition is refused.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from math import inf
from reprlib import repr as brief
from typing import Any

from asc_client import Client, InvalidQueryError

Condition = dict[str, Any]
FieldTypes = Mapping[str, Sequence[str]]  # as in `IndexSchema.metadata_fields`

_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
# By type, a condition that all its values meet, other than the empty string.
_ANY_VALUE: dict[str, Condition] = {
    "booleans": {"$gte": False},
    "numbers": {"$gte": -inf},
    "strings": {"$gt": ""},
    "ISO dates": {"$gte": date.min},
}


def all_of(conditions: Iterable[Condition]) -> Condition:
    listed = list(conditions)
    return listed[0] if len(listed) == 1 else {"$and": listed} if listed else {}


def any_of(conditions: Iterable[Condition]) -> Condition:
    listed = list(conditions)
    return listed[0] if len(listed) == 1 else {"$or": listed} if listed else negated({})


def negated(condition: Condition) -> Condition:
    return {"$not": condition}


class CurrentTypes:
    """The types of an index's fields, which are read again after each commit."""

    def __init__(self) -> None:
        self._generation_and_types: tuple[str, FieldTypes] = "", {}

    def of(self, client: Client) -> FieldTypes:
        known, generation = self._generation_and_types, client.topology.generation_id
        if known[0] != generation:
            self._generation_and_types = known = generation, client.schema().metadata_fields
        return known[1]


class Field:
    """Makes conditions on one field of the metadata. Its methods raise InvalidQueryError.

    A field or type that the index has never had is left for the search to refuse.
    """

    def __init__(self, path: str, types: FieldTypes, list_advice: str) -> None:
        self.path, self.types = path, set(types.get(path, ())) - {"nulls"}
        self._list_advice = list_advice
        names = path.split(".")
        parents = (".".join(names[:count]) for count in range(1, len(names)))
        self.parent_types = [set(types.get(parent, ())) for parent in parents]

    def equals_any(self, values: Sequence[Any]) -> Condition:
        """None equals a missing field, and a list equals only the whole list."""
        present = [value for value in values if value is not None]
        if not all(isinstance(value, list) for value in present):
            self._refuse_lists()
        for item in (item for value in present if isinstance(value, list) for item in value):
            if item in (0, 1) and ("numbers" if type(item) is bool else "booleans") in self.types:
                raise self.refusal("cannot be compared with a list in which True stands for 1")
        conditions = [self.has_any(present)] if present or not values else []
        return any_of(conditions + [self._is_only([None])] * (len(present) < len(values)))

    def has_any(self, values: Sequence[Any]) -> Condition:
        """The field's value, or an item of its list, is one of these."""
        return self._meets({"$in": list(map(_instant, values))})

    def is_ordered(self, operator: str, value: Any) -> Condition:
        self._refuse_lists()
        if len(self.types) > 1:
            raise self.refusal(f"holds {' and '.join(sorted(self.types))}, which have no one order")
        return self._meets({operator: _instant(value)})

    def is_empty(self) -> Condition:
        """The field is missing, or is null, "" or []."""
        blanks = [None, ""] if "strings" in self.types else [None]
        return any_of([self._is_only(blanks), *[self.has_any([[]])] * ("lists" in self.types)])

    def refusal(self, problem: str) -> InvalidQueryError:
        return InvalidQueryError(f"filter: the field {brief(self.path)} {problem}")

    def _is_only(self, blanks: list[Any]) -> Condition:
        """The value is one of the blanks, and is not a list that merely has one among its items."""
        if "lists" not in self.types:
            return self.has_any(blanks)
        others = [self._meets(each) for type_, each in _ANY_VALUE.items() if type_ in self.types]
        others.append(self.has_any([[None], [""]]))
        return all_of([self.has_any(blanks), negated(any_of(others))])

    def _refuse_lists(self) -> None:
        if "lists" in self.types:
            raise self.refusal(
                f"holds lists, which this operator would compare whole; {self._list_advice}"
            )

    def _meets(self, operation: Condition) -> Condition:
        # The prefix keeps a field that is named "id" or "$or" from meaning something else.
        return {f"metadata.{self.path}": operation}


def _instant(value: Any) -> Any:
    """A date becomes its midnight, as it would otherwise stand for every time of its day."""
    if isinstance(value, str) and _DATE.fullmatch(value):
        with suppress(ValueError):  # such as 2024-13-45, which is a plain string to the index
            return f"{date.fromisoformat(value)}T00:00"
    return value
