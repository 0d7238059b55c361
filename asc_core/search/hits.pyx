"""One shard's hits, best first. They become Python objects only if those are asked for."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF
from libc.stdint cimport uint32_t

from asc_core.storage.strings cimport Strings, compare, prefetch_ids, read_ids, string_at

from asc_contract.answer import Result, Stats


@cython.final
cdef class IdTables:
    def __init__(self, list by_part):
        cdef Strings ids
        self.owners, self.buffer = by_part, Buffer()
        self.by_part = <StringTable *>self.buffer.reserve(len(by_part) * sizeof(StringTable))
        for part, ids in enumerate(by_part):
            self.by_part[part] = ids.table


@cython.final
cdef class Hits:
    @staticmethod
    cdef Hits empty(IdTables tables, WeightedTerms terms, size_t k, float threshold):
        cdef Hits hits = Hits.__new__(Hits)
        hits.tables, hits.k, hits.least, hits.fields = tables, k, threshold, {}
        hits.terms, hits.packed_keys, hits.packed_scores = terms, b"", b""
        return hits

    cdef int add(self, uint64_t part, Collector collector, Counters scored) except -1:
        """Takes in the outcome of one part's search."""
        cdef size_t count = min(self.k, self.count + collector.count)
        cdef bytes keys, scores
        self.missed = max(self.missed, collector.missed)
        self.clusters_scored += scored.clusters
        self.segments_scored += scored.segments
        self.documents_scored += scored.documents
        if collector.count:
            keys = PyBytes_FromStringAndSize(NULL, count * sizeof(uint64_t))
            scores = PyBytes_FromStringAndSize(NULL, count * sizeof(float))
            self.merge(part, collector, <uint64_t *><char *>keys, <float *><char *>scores, count)
            self.packed_keys, self.packed_scores, self.count = keys, scores, count
            if count == self.k:
                self.least = self.score_array()[count - 1]
            prefetch_ids(self.tables.by_part, self.keys(), count)
        return 0

    cdef void merge(self, uint64_t part, Collector collector, uint64_t *keys, float *scores,
                    size_t count) noexcept:
        """Ranks order the ids of one part only, so a tie between parts compares the ids."""
        cdef const StringTable *tables = self.tables.by_part
        cdef const uint64_t *old_keys = self.keys()
        cdef const float *old_scores = self.score_array()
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

    @property
    def missed_bound(self):
        return self.bound()

    @property
    def positions(self):
        """For each part, a dict from each hit's rank there to its position in the list."""
        cdef list positions = [{} for _ in self.tables.owners]
        cdef const uint64_t *keys = self.keys()
        cdef size_t i
        for i in range(self.count):
            positions[keys[i] >> 32][<uint32_t>keys[i]] = i
        return positions

    @property
    def ids(self):
        return read_ids(self.tables.by_part, self.keys(), self.count)

    @property
    def scores(self):
        cdef const float *scores = self.score_array()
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
