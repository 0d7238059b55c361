"""Exhaustive document-at-a-time scoring: the answer that every other algorithm must give."""

cimport cython
from libc.stdint cimport UINT32_MAX, uint32_t

from asc_core.search.algorithms.algorithm cimport Algorithm
from asc_core.search.buffer cimport Buffer
from asc_core.search.cursor cimport Cursor, advance, contribution, start
from asc_core.storage.postings cimport OCTET


@cython.final
cdef class Daat(Algorithm):
    cdef Cursor *cursors
    cdef Buffer buffer
    cdef size_t last_segment, last_cluster

    def __cinit__(self):
        self.buffer = Buffer()

    cdef int prepare(self, double mu, double eta) except -1:
        if mu < 1:
            raise ValueError("daat is exhaustive, so it takes no mu or eta below 1")
        self.cursors = <Cursor *>self.buffer.reserve(self.terms.count * sizeof(Cursor))
        return 0

    cdef void run(self) noexcept nogil:
        cdef uint32_t slot, following = UINT32_MAX
        cdef double score
        cdef size_t i
        for i in range(self.terms.count):
            start(self.cursors + i, self.terms.postings + i)
            following = min(following, self.cursors[i].slot)
        self.last_segment = self.last_cluster = UINT32_MAX
        while following != UINT32_MAX:
            slot, following, score = following, UINT32_MAX, 0
            for i in range(self.terms.count):
                if self.cursors[i].slot == slot:
                    score += contribution(self.cursors + i, self.part.norms)
                    advance(self.cursors + i)
                following = min(following, self.cursors[i].slot)
            self.collector.offer(<float>score, self.part.ranks[slot])
            self.count(slot)

    cdef inline void count(self, uint32_t slot) noexcept nogil:
        cdef size_t segment = slot // OCTET // self.part.octets_per_segment
        cdef size_t cluster = segment // self.part.segments_per_cluster
        self.scored.documents += 1
        self.scored.segments += segment != self.last_segment
        self.scored.clusters += cluster != self.last_cluster
        self.last_segment, self.last_cluster = segment, cluster
