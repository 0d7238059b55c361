"""A facet: how many of a query's documents have each value of a metadata field."""

from collections.abc import Iterable, Iterator, Mapping
from operator import itemgetter
from reprlib import repr as brief

from asc_contract.errors import InvalidQueryError
from asc_contract.limits import MAX_FACET_VALUES

FacetValue = str | int | float | bool
Facet = Mapping[FacetValue, int]  # the largest count first, and equal counts in order of value
Counted = tuple[FacetValue, int]

_KIND_ORDER = {bool: 0, int: 1, float: 1, str: 2}
_value, _count = itemgetter(0), itemgetter(1)


def ranked(pairs: list[Counted], size: int | None = None) -> Facet:
    """The facet of the `size` values with the largest counts. It reorders the list."""
    is_one_kind = len(set(map(type, map(_value, pairs)))) == 1
    pairs.sort(key=_value if is_one_kind else lambda pair: _typed(pair[0]))
    pairs.sort(key=_count, reverse=True)
    return facet_of(pairs[:size])


def facet_of(pairs: list[Counted]) -> Facet:
    """The pairs are in a facet's order already."""
    counts = dict(pairs)
    return counts if len(counts) == len(pairs) else _MixedFacet(pairs)


def summed(field: str, facets: Iterable[Facet], size: int | None) -> Facet:
    """Unites the whole facets of several shards."""
    booleans, others = dict[FacetValue, int](), dict[FacetValue, int]()
    for facet in facets:
        for value, count in facet.items():
            totals = booleans if type(value) is bool else others
            totals[value] = totals.get(value, 0) + count
    if len(booleans) + len(others) > MAX_FACET_VALUES:
        raise too_many_values(field)
    return ranked([*booleans.items(), *others.items()], size)


def too_many_values(field: str) -> InvalidQueryError:
    return InvalidQueryError(
        f"facets: the matching documents have over {MAX_FACET_VALUES:,} values of {brief(field)}; "
        "narrow the query, or count a field with fewer values"
    )


def _typed(value: FacetValue) -> tuple[int, FacetValue]:
    return _KIND_ORDER.get(type(value), 1), value


class _MixedFacet(Facet):
    """Keeps True apart from 1, and False from 0, which a dict takes for one key."""

    def __init__(self, pairs: list[Counted]) -> None:
        self._counts = {_typed(value): count for value, count in pairs}

    def __getitem__(self, value: FacetValue) -> int:
        return self._counts[_typed(value)]

    def __iter__(self) -> Iterator[FacetValue]:
        return (value for _, value in self._counts)

    def __len__(self) -> int:
        return len(self._counts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _MixedFacet) and self._counts == other._counts

    def __repr__(self) -> str:
        return "{" + ", ".join(f"{value!r}: {count}" for value, count in self.items()) + "}"
