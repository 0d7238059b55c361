"""asc.v1's filters, as the core takes them."""

from reprlib import repr as brief
from typing import Any

from asc_contract.errors import InvalidQueryError
from asc_contract.limits import MAX_FILTER_CONDITIONS, MAX_FILTER_VALUES
from asc_core import Filter
from asc_protos.v1 import search_pb2 as pb

OPERATORS = {
    number: f"${name.removeprefix('OPERATOR_').lower()}"
    for name, number in pb.Operator.items()
    if number
}


def read_filter(message: pb.Filter) -> Filter:
    return Filter(_Reader().clauses(message))


class _Reader:
    """It counts as it goes, so that a huge message is refused before it becomes objects."""

    def __init__(self) -> None:
        self._left = MAX_FILTER_CONDITIONS + MAX_FILTER_VALUES + 1

    def clauses(self, message: pb.Filter) -> list[dict[str, Any]]:
        clauses = list(map(self._comparison, self._counted(message.comparisons)))
        for key, filters in (("$and", message.all_of), ("$or", message.any_of)):
            if filters:
                clauses.append({key: list(map(self.clauses, self._counted(filters)))})
        return clauses + [{"$not": self.clauses(each)} for each in self._counted(message.none_of)]

    def _comparison(self, given: pb.Comparison) -> dict[str, Any]:
        if given.field.startswith("$") or given.operator not in OPERATORS:
            raise InvalidQueryError(
                f"filter: field {brief(given.field)} needs an operator, such as OPERATOR_EQ, and a "
                "name that does not start with $"
            )
        return {given.field: {OPERATORS[given.operator]: self._value(given.value)}}

    def _value(self, value: pb.Value) -> object:
        if (kind := value.WhichOneof("kind")) == "list":
            return list(map(self._value, self._counted(value.list.values)))
        return kind and getattr(value, kind)

    def _counted(self, items: Any) -> Any:
        self._left -= len(items)
        if self._left < 0:
            raise InvalidQueryError(
                f"filter: it has over {MAX_FILTER_CONDITIONS:,} conditions or over "
                f"{MAX_FILTER_VALUES:,} values"
            )
        return items
