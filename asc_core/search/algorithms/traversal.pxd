from libc.stdint cimport uint32_t, uint64_t

from asc_core.search.algorithms.algorithm cimport Algorithm
from asc_core.search.blocks cimport Block
from asc_core.search.buffer cimport Buffer
from asc_core.storage.cursor cimport END, Cursor, contribution, seek


cdef struct Term:
    Cursor cursor
    uint32_t taken_at  # the slot of `taken`
    float taken  # the last contribution that was read
    float weight  # in the query
    double scale  # weight * MARGIN: times an impact, it bounds the contribution despite rounding
    double bound  # on all the term's contributions
    const float *impacts  # precomputed, by posting; or NULL
    const Block *block


cdef class Traversal(Algorithm):
    cdef Term *lists  # in the order of `terms`
    cdef uint64_t *keys  # a sort key per list
    cdef size_t segment_first, segment_slots, last_cluster
    cdef Buffer lists_buffer, keys_buffer

    cdef void open_lists(self) noexcept nogil
    cdef void offer_taken(self, uint32_t slot) noexcept nogil
    cdef void count_segment(self, uint32_t slot) noexcept nogil

    cdef inline uint32_t pass_to(self, Term *term, uint32_t slot) noexcept nogil:
        """Seeks to a slot from `next_allowed`, which may be END. Returns the cursor's new slot."""
        if slot == END:
            term.cursor.slot = END
        else:
            seek(&term.cursor, slot)
        return term.cursor.slot

    cdef inline float take(self, Term *term) noexcept nogil:
        """Returns the term's contribution to its current document, and saves it for `finish`."""
        term.taken_at = term.cursor.slot
        if term.impacts != NULL:
            term.taken = term.weight * term.impacts[term.cursor.posting]
        else:
            term.taken = contribution(&term.cursor)
        return term.taken

    cdef inline void finish(self, uint32_t slot, double total) noexcept nogil:
        """Counts a document, and offers it if `total`, summed in any order, may make it a hit."""
        self.scored.documents += 1
        if slot - self.segment_first >= self.segment_slots:
            self.count_segment(slot)
        if self.collector.nearly_reaches(total):
            self.offer_taken(slot)
