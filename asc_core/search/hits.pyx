"""One search's hits, best first. They become Python objects only if those are asked for."""

cimport cython
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF
from libc.stdint cimport uint32_t
from libc.stdlib cimport free, malloc

from asc_core.search.buffer cimport fixed
from asc_core.storage.fields cimport read_columns
from asc_core.storage.strings cimport Strings, compare, prefetch_ids, read_ids, string_at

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
    cdef Hits empty(Documents documents, WeightedTerms terms, size_t k, float threshold):
        cdef Hits hits = Hits.__new__(Hits)
        # k is capped at one more than there are documents, so that a list of them all is not full.
        hits.k, hits.least = min(k, documents.count + 1), threshold
        hits.documents, hits.terms = documents, terms
        return hits

    def __dealloc__(self):
        free(self.keys)

    cdef int add(self, uint64_t part, Collector collector, Counters scored) except -1 nogil:
        """Takes in the outcome of one part's search."""
        cdef size_t count = min(self.k, self.count + collector.count)
        cdef uint64_t *keys
        self.missed = max(self.missed, collector.missed)
        self.clusters_scored += scored.clusters
        self.segments_scored += scored.segments
        self.documents_scored += scored.documents
        if collector.count:
            keys = <uint64_t *>malloc(count * (sizeof(uint64_t) + sizeof(float)))
            if keys == NULL:
                with gil:
                    raise MemoryError
            self.merge(part, collector, keys, <float *>(keys + count), count)
            free(self.keys)
            self.keys, self.score_array, self.count = keys, <float *>(keys + count), count
            if count == self.k:
                self.least = self.score_array[count - 1]
            prefetch_ids(self.documents.ids, keys, count)
        return 0

    cdef void merge(self, uint64_t part, Collector collector, uint64_t *keys, float *scores,
                    size_t count) noexcept nogil:
        """Ranks order the ids of one part only, so a tie between parts compares the ids."""
        cdef const StringTable *tables = self.documents.ids
        cdef const uint64_t *old_keys = self.keys
        cdef const float *old_scores = self.score_array
        cdef size_t i, old = 0, new = 0
        cdef bint takes_new
        for i in range(count):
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

    cpdef int read_fields(self, tuple names, double deadline) except -1:
        self.columns = read_columns(self.documents.fields, self.keys, self.count, names, deadline)
        return 0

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
        return Result(self.ids, self.scores, self.bound(), stats, generation, self.fields,
                      self.explanation)
