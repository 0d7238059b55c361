"""Translates Haystack's filters, with the meaning of its in-memory document store."""

from collections.abc import Mapping
from dataclasses import fields
from datetime import datetime
from numbers import Real
from reprlib import repr as brief
from typing import Any

from haystack import Document

from asc_client import InvalidQueryError
from asc_client.integrations.conditions import (
    Condition,
    Field,
    FieldTypes,
    all_of,
    any_of,
    negated,
)

_ORDERED = {">": "$gt", ">=": "$gte", "<": "$lt", "<=": "$lte"}
_OPPOSITES = {"!=": "==", "not in": "in"}
_OPERATORS = ("==", "in", *_OPPOSITES, *_ORDERED)
_ATTRIBUTES = {field.name for field in fields(Document)}
_LIST_ADVICE = "to test their items, put a filter of ASC's own in search_kwargs"


def translated(filters: Any, types: FieldTypes) -> Condition:
    """Raises InvalidQueryError for a filter that the index cannot answer as Haystack would."""
    keys = set(filters) if isinstance(filters, Mapping) else None
    if keys == {"field", "operator", "value"} and isinstance(filters["field"], str):
        return _comparison(filters["field"], filters["operator"], filters["value"], types)
    if keys != {"operator", "conditions"} or not isinstance(filters["conditions"], list | tuple):
        raise _refusal(
            "expected the keys field, operator and value, or else operator and a list of "
            f"conditions, not {brief(filters)}"
        )
    members = [translated(each, types) for each in filters["conditions"]]
    match filters["operator"]:
        case "AND":
            return all_of(members)
        case "OR":
            return any_of(members)
        case "NOT":
            return negated(all_of(members))
    raise _refusal(f"conditions are joined by AND, OR or NOT, not {brief(filters['operator'])}")


def _comparison(name: str, operator: Any, value: Any, types: FieldTypes) -> Condition:
    if operator not in _OPERATORS:
        raise _refusal(f"the operators are {', '.join(_OPERATORS)}, not {brief(operator)}")
    if operator in _OPPOSITES:
        return negated(_comparison(name, _OPPOSITES[operator], value, types))
    if operator == "in" and not isinstance(value, list):
        raise _refusal(f"'in' and 'not in' take a list, not {brief(value)}")
    values = value if operator == "in" else [value]
    for each in values:
        # ASC would convert others, such as a date or a UUID, to which Haystack finds nothing equal.
        if not isinstance(each, str | Real | datetime | list | None):
            raise _refusal(
                f"expected a string, number, boolean, datetime, list or None, not {brief(each)}"
            )
    if name == "id" and operator not in _ORDERED:
        return {"id": {"$in": [each for each in values if isinstance(each, str)]}}
    field = _field(name, types)
    if operator not in _ORDERED:
        return field.equals_any(values)
    if value is None:
        return field.equals_any([])
    if "strings" in field.types:
        raise field.refusal("holds strings, which Haystack orders only if all are ISO dates")
    return field.is_ordered(_ORDERED[operator], value)


def _field(name: str, types: FieldTypes) -> Field:
    """As in Haystack, a plain name that is no attribute of a document is a key of its meta."""
    path = name.removeprefix("meta.")
    if path == name and (name in _ATTRIBUTES or "." in name):
        raise _refusal(
            f"{brief(name)} cannot be compared so. A field of the metadata is named as in "
            "'meta.author.name', and 'id' takes ==, !=, in and not in"
        )
    field = Field(path, types, _LIST_ADVICE)
    if field.types and any("objects" not in each or "lists" in each for each in field.parent_types):
        raise field.refusal(
            "is within a list or has a dot in its own name, where Haystack's paths do not reach"
        )
    return field


def _refusal(problem: str) -> InvalidQueryError:
    return InvalidQueryError(f"filter: {problem}")
