"""Translates LlamaIndex's `MetadataFilters`, with the meaning of its in-memory vector store."""

from typing import Any

from llama_index.core.vector_stores.types import (
    FilterCondition,
    FilterOperator,
    MetadataFilter,
    MetadataFilters,
)

from asc_client.integrations.conditions import (
    Condition,
    Field,
    FieldTypes,
    all_of,
    any_of,
    negated,
)

_ORDERED = {
    FilterOperator.GT: "$gt",
    FilterOperator.GTE: "$gte",
    FilterOperator.LT: "$lt",
    FilterOperator.LTE: "$lte",
}
_OPPOSITES = {FilterOperator.NE: FilterOperator.EQ, FilterOperator.NIN: FilterOperator.IN}


def translated(filters: MetadataFilters | MetadataFilter, types: FieldTypes) -> Condition:
    """Raises InvalidQueryError for a filter that the index cannot answer as LlamaIndex would."""
    if isinstance(filters, MetadataFilter):
        field = Field(filters.key, types, "to test their items, use CONTAINS, ANY or ALL")
        if any("objects" in each for each in field.parent_types):
            raise field.refusal("is within an object, where LlamaIndex's keys do not reach")
        return _comparison(field, filters.operator, filters.value)
    members = [translated(each, types) for each in filters.filters]
    # In LlamaIndex, no filters at all pass everything, even under OR.
    if not members or filters.condition in (None, FilterCondition.AND):
        return all_of(members)
    return any_of(members) if filters.condition == FilterCondition.OR else negated(any_of(members))


def _comparison(field: Field, operator: FilterOperator, value: Any) -> Condition:
    if operator in _OPPOSITES:
        return negated(_comparison(field, _OPPOSITES[operator], value))
    if operator in _ORDERED:
        return field.is_ordered(_ORDERED[operator], value)
    match operator:
        case FilterOperator.EQ:  # nothing equals None, not even a missing field
            return field.equals_any([] if value is None else _with_booleans(field, [value]))
        case FilterOperator.IN:
            return field.equals_any(_with_booleans(field, _listed(field, value)))
        case FilterOperator.IS_EMPTY:
            return field.is_empty()
        case FilterOperator.CONTAINS | FilterOperator.ANY | FilterOperator.ALL:
            return _membership(field, operator, value)
    raise field.refusal(
        f"cannot be tested with {operator.name}, as ASC indexes whole values. To match words in "
        "it, make it a search field"
    )


def _membership(field: Field, operator: FilterOperator, value: Any) -> Condition:
    if field.types and ("lists" not in field.types or field.types & {"objects", "embeddings"}):
        raise field.refusal(
            f"holds {' and '.join(sorted(field.types))}, and {operator.name} takes only lists of "
            "strings or numbers; for a single value, use EQ or IN"
        )
    if operator != FilterOperator.CONTAINS:
        items = _listed(field, value)
    elif value is None or isinstance(value, list):
        raise field.refusal("needs a string or a number for CONTAINS; for a list, use ANY or ALL")
    else:
        items = [value]
    if operator != FilterOperator.ALL:
        return field.has_any(_with_booleans(field, items))
    if not items:
        return negated(field.equals_any([None]))
    return all_of(field.has_any(_with_booleans(field, [item])) for item in items)


def _listed(field: Field, value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise field.refusal(f"needs a list for this operator, not {type(value).__name__}")
    return value


def _with_booleans(field: Field, values: list[Any]) -> list[Any]:
    """A `MetadataFilter` cannot hold a boolean, but to Python 1 and 0 equal True and False."""
    if "booleans" not in field.types:
        return values
    booleans = [bool(value) for value in values if value in (0, 1)]
    return booleans + [v for v in values if "numbers" in field.types or v not in (0, 1)]
