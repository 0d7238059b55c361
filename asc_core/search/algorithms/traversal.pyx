"""The base class of the document-at-a-time algorithms, which keep a cursor for each term."""

from libc.stdint cimport SIZE_MAX

from asc_core.search.allowed cimport confirms
from asc_core.search.collector cimport MARGIN, Collector
from asc_core.search.part cimport Part
from asc_core.search.terms cimport QueryTerms
from asc_core.storage.cursor cimport END, start
from asc_core.storage.postings cimport OCTET, Postings


cdef class Traversal(Algorithm):
    def __init__(self, Part part, QueryTerms terms, Collector collector):
        super().__init__(part, terms, collector)
        self.lists_buffer, self.keys_buffer = Buffer(), Buffer()
        self.segment_slots = part.octets_per_segment * OCTET

    cdef int reserve(self) except -1 nogil:
        self.lists = <Term *>self.lists_buffer.reserve(self.terms.count * sizeof(Term))
        self.keys = <uint64_t *>self.keys_buffer.reserve((self.terms.count + 1) * sizeof(uint64_t))
        return 0

    cdef void open_lists(self) noexcept nogil:
        cdef const Postings *postings
        cdef Term *term
        cdef size_t i
        for i in range(self.terms.count):
            term, postings = self.lists + i, self.terms.postings + i
            start(&term.cursor, postings, 0)
            term.weight, term.impacts = postings.weights.query_weight, NULL
            term.scale = MARGIN * term.weight
            term.bound = term.scale * postings.top * postings.bound_stretch
            term.taken_at = END
        self.segment_first, self.last_cluster = END, SIZE_MAX
        self.collector.tighten_often()

    cdef void offer_taken(self, uint32_t slot) noexcept nogil:
        """Offers the document, summed again in term order so that all algorithms agree exactly."""
        cdef double score = 0
        cdef size_t i
        for i in range(self.terms.count):
            score += self.lists[i].taken if self.lists[i].taken_at == slot else 0
        if confirms(&self.allowed, slot, &self.rules):
            self.collector.offer(<float>score, self.part.ranks[slot])

    cdef void count_segment(self, uint32_t slot) noexcept nogil:
        cdef uint32_t segment = slot // <uint32_t>self.segment_slots
        cdef uint32_t cluster = segment // <uint32_t>self.part.segments_per_cluster
        self.scored.segments += 1
        self.scored.clusters += cluster != self.last_cluster
        self.segment_first, self.last_cluster = segment * self.segment_slots, cluster
