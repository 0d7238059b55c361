"""One search's hits, best first. They become Python objects only if those are asked for."""

cimport cython
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.stdint cimport uint32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memmove

from asc_core.search.buffer cimport fixed
from asc_core.storage.fields cimport read_columns
from asc_core.storage.strings cimport Strings, compare, prefetch_ids, read_ids, string_at
from asc_core.storage.value_sets cimport NO_VALUES, ValueSets

from asc_contract.answer import Result, Stats


@cython.final
cdef class Documents:
    """The ids and stored fields of the parts that a search covers."""

    def __init__(self, list parts):
        self.owners, self.fields = parts[:], [part.fields for part in parts]
        self.ids = <StringTable *>fixed(self.owners, len(parts) * sizeof(StringTable))
        for number, part in enumerate(parts):
            self.ids[number] = (<Strings?>part.ids).table
            self.count += part.entry.documents


@cython.final
@cython.no_gc
cdef class Hits:
    @staticmethod
    cdef Hits empty(Documents documents, Plan plan):
        cdef Hits hits = Hits.__new__(Hits)
        # k is capped at one more than there are documents, so that a list of them all is not full.
        hits.k, hits.least = min(plan.k, documents.count + 1), plan.least
        hits.documents, hits.plan = documents, plan
        if plan.groups is not None:
            hits.groups_taken = Tally.__new__(Tally, plan.groups)
        if plan.facets is not None:
            hits.tallies = tuple([Tally.__new__(Tally, field) for field in plan.facets])
            hits.tally_at, hits.tally_count = PySequence_Fast_ITEMS(hits.tallies), len(hits.tallies)
        return hits

    def __dealloc__(self):
        free(self.keys)

    cdef int add(self, uint64_t part, Collector collector, Counters scored) except -1 nogil:
        """Takes in the outcome of one part's search."""
        cdef size_t count = min(self.k, self.count + collector.count)
        cdef uint64_t *keys
        if collector.missed >= collector.threshold:  # or the part's own list is exact
            self.missed = max(self.missed, collector.missed)
        self.clusters_scored += scored.clusters
        self.segments_scored += scored.segments
        self.documents_scored += scored.documents
        if collector.count:
            keys = <uint64_t *>malloc(count * (sizeof(uint64_t) + sizeof(float)))
            if keys == NULL:
                with gil:
                    raise MemoryError
            try:
                self.count = self.merge(part, collector, keys, <float *>(keys + count), count)
                self.keys, self.score_array, keys = keys, <float *>(keys + count), self.keys
            finally:
                free(keys)
            if self.count == self.k:
                self.least = self.score_array[self.k - 1]
            prefetch_ids(self.documents.ids, self.keys, self.count)
        return 0

    cdef Py_ssize_t merge(self, uint64_t part, Collector collector, uint64_t *keys, float *scores,
                          size_t room) except -1 nogil:
        """Returns how many hits it wrote, which is under `room` only if the lists share groups.

        Ranks order the ids of one part only, so a tie between parts compares the ids.
        """
        cdef const StringTable *tables = self.documents.ids
        cdef const uint64_t *old_keys = self.keys
        cdef const float *old_scores = self.score_array
        cdef size_t i = 0, old = 0, new = 0
        cdef bint takes_new, may_share_groups = self.groups_taken is not None and self.count
        if may_share_groups:
            self.groups_taken.clear()
        while i < room and old + new < self.count + collector.count:
            if old == self.count or new == collector.count:
                takes_new = old == self.count
            elif collector.score(new) != old_scores[old]:
                takes_new = collector.score(new) > old_scores[old]
            else:
                takes_new = compare(
                    string_at(tables + part, collector.rank(new)),
                    string_at(tables + (old_keys[old] >> 32), <uint32_t>old_keys[old])) < 0
            if takes_new:
                keys[i], scores[i] = part << 32 | collector.rank(new), collector.score(new)
                new += 1
            else:
                keys[i], scores[i] = old_keys[old], old_scores[old]
                old += 1
            i += not may_share_groups or self.takes_group(keys[i])
        return i

    cdef bint takes_group(self, uint64_t key) except -1 nogil:
        """Whether the hit is the first of its group in this merge, or stands alone."""
        cdef uint32_t group = (<ValueSets>self.plan.groups.at[key >> 32]).by_rank[<uint32_t>key]
        return group == NO_VALUES or self.groups_taken.add(key >> 32, group, 1)

    cdef void skip_offset(self) noexcept nogil:
        cdef size_t skipped = min(self.plan.offset, self.count)
        if skipped:
            self.count -= skipped
            memmove(self.keys, self.keys + skipped, self.count * sizeof(uint64_t))
            self.score_array += skipped

    cdef list group_names(self):
        cdef list names = []
        cdef ValueSets sets
        cdef uint64_t key
        for key in self.keys[:self.count]:
            sets = self.plan.groups.by_part[key >> 32]
            names.append(sets.name(sets.by_rank[<uint32_t>key]))
        return names

    def rank_facets(self, size, double deadline):
        cdef Tally tally
        self.facets = {tally.field.name: tally.facet(size, deadline) for tally in self.tallies}

    cpdef int read_fields(self, tuple names, double deadline) except -1:
        self.columns = read_columns(self.documents.fields, self.keys, self.count, names, deadline)
        return 0

    @property
    def terms(self):
        return self.plan.terms

    @property
    def fields(self):
        return {} if self.columns is None else self.columns.as_lists(0, self.count)

    @property
    def missed_bound(self):
        return self.bound()

    @property
    def positions(self):
        """For each part, a dict from each hit's rank there to its position in the list."""
        cdef list positions = [{} for _ in self.documents.fields]
        cdef const uint64_t *keys = self.keys
        cdef size_t i
        for i in range(self.count):
            positions[keys[i] >> 32][<uint32_t>keys[i]] = i
        return positions

    @property
    def ids(self):
        return read_ids(self.documents.ids, self.keys, self.count)

    @property
    def scores(self):
        cdef const float *scores = self.score_array
        cdef object score = None
        cdef size_t i
        listed = PyList_New(self.count)
        for i in range(self.count):
            if i == 0 or scores[i] != scores[i - 1]:  # ties are common, and share an object
                score = scores[i]
            Py_INCREF(score)
            PyList_SET_ITEM(listed, i, score)
        return listed

    def result(self, generation):
        stats = Stats(self.clusters_scored, self.segments_scored, self.documents_scored)
        count = <object>self.matches if self.plan.wants_count else None
        groups = None if self.plan.groups is None else self.group_names()
        return Result(self.ids, self.scores, self.bound(), stats, generation, self.fields,
                      self.explanation, (), count, self.facets or {}, self.snippets, groups)
