"""The independent reference for collapsing and facets, in plain Python.

A value is held with its kind, as `(kind, value)`. So 1 equals 1.0 but not True, and values sort as
a facet's ties do: booleans, numbers, and then strings by code point.
"""

from collections import Counter
from functools import cache

KINDS = {bool: 0, int: 1, float: 1, str: 2}


def typed(value):
    return KINDS[type(value)], value


def values_at(metadata, field):
    """Each step of the path looks into one list, but not into a list within it."""
    found = [metadata]
    for name in field.removeprefix("metadata.").split("."):
        found = [each[name] for each in found if isinstance(each, dict) and name in each]
        found = [item for each in found for item in (each if isinstance(each, list) else [each])]
    return frozenset(typed(each) for each in found if type(each) in KINDS)


def listed(facet):
    """A result's facet, in the form that `PageScan.facet` gives."""
    return [(typed(value), count) for value, count in facet.items()]


class PageScan:
    def __init__(self, documents):
        self.documents = {document["id"]: document for document in documents}
        self.values = cache(self._values)

    def _values(self, field):
        return {id_: values_at(d.get("metadata", {}), field) for id_, d in self.documents.items()}

    def group(self, id_, field):
        """A document with no value is a group of its own, as is each one when `field` is None."""
        return (field and self.values(field)[id_]) or id_

    def collapsed(self, ranking, field):
        """The first of each group among these (id, score) pairs."""
        if field is None:
            return ranking
        best, values = {}, self.values(field)
        for hit in ranking:
            best.setdefault(values[hit[0]] or hit[0], hit)
        return list(best.values())

    def facet(self, ids, field):
        values = self.values(field)
        counts = Counter(value for id_ in ids for value in values[id_])
        return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
