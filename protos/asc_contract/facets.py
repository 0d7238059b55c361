"""A facet: how many of a query's documents have each value of a metadata field."""

from collections.abc import Iterator, Mapping, Sequence
from heapq import nlargest
from operator import itemgetter
from reprlib import repr as brief

from asc_contract.errors import InvalidQueryError
from asc_contract.limits import MAX_FACET_VALUES

FacetValue = str | int | float | bool
Facet = Mapping[FacetValue, int]  # the largest count first, and equal counts in order of value
Counted = tuple[FacetValue, int]
_Key = FacetValue | tuple[FacetValue]  # a boolean is in a tuple, so that True is not 1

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


def summed(
    field: str, facets: Sequence[Facet], size: int | None, listed: int | None = None
) -> Facet | None:
    """Adds up shards' facets, of at most `listed` values each. None if that leaves it in doubt."""
    # A value that a full list leaves out has at most that list's last count there. `unknown` adds
    # up the last counts of all the full lists, and `known` those of the lists that have the value.
    totals, known, unknown = dict[_Key, int](), dict[_Key, int](), 0
    for facet in facets:
        last = min(facet.values()) if len(facet) == listed else 0
        unknown += last
        for value, count in facet.items():
            key: _Key = (value,) if type(value) is bool else value
            totals[key] = totals.get(key, 0) + count
            if last:
                known[key] = known.get(key, 0) + last
    if len(totals) > MAX_FACET_VALUES:
        raise too_many_values(field)
    least = nlargest(size, totals.values())[-1] if size and totals else 0
    if unknown and unknown >= least:
        return None
    pairs: list[Counted] = []
    for key, total in totals.items():
        doubt = unknown and unknown - known.get(key, 0)
        if total + doubt >= least:
            if doubt:
                return None
            pairs.append((key[0] if isinstance(key, tuple) else key, total))
    return ranked(pairs, size)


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
