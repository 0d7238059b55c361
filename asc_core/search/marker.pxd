from libc.stdint cimport uint8_t, uint16_t, uint32_t

from asc_core.search.buffer cimport Buffer
from asc_core.search.part cimport Part
from asc_core.search.rules cimport Rules
from asc_core.simd.kernels cimport ROW_STEP, STRIPE, WINDOW, EntryRef, Kernels
from asc_core.storage.postings cimport Codes, Postings, round_up


cdef struct Entries:
    # A term's entries in one window.
    uint32_t first, count
    uint32_t piece  # in a list: the first piece that is not before the window


cdef class Marker:
    cdef Part part
    cdef const Kernels *kernels
    # These two have an item for each term. A term that the part lacks has no header.
    cdef Postings *postings
    cdef Entries *entries
    # The window under way.
    cdef size_t first, octets, open_octets
    cdef uint32_t *candidates  # the `open_octets` whose marks matter; or NULL, if all do
    cdef uint16_t *row_items
    cdef EntryRef *refs
    cdef Buffer lookups_buffer

    cdef int reserve_lookups(self) except -1 nogil
    cdef void mark_term(self, size_t term, uint8_t *marks, Rules *rules) noexcept nogil
    cdef const uint16_t *mark_all(self, size_t term, uint8_t *marks) noexcept nogil

    cdef inline size_t locate(self, size_t term) noexcept nogil:
        """Moves a term's `entries` on to the window, and returns how many it has there."""
        cdef const Codes *codes = &self.postings[term].octets
        cdef Entries *entries = self.entries + term
        cdef size_t window = self.first // WINDOW
        if self.postings[term].header == NULL:
            return 0
        if codes.row != NULL:
            entries.first = codes.ranks[self.first // STRIPE]
            entries.count = (codes.ranks[(self.first + round_up(self.octets, ROW_STEP)) // STRIPE]
                             - entries.first)
            return entries.count
        while entries.piece < codes.piece_count and codes.pieces[entries.piece].window < window:
            entries.first += codes.pieces[entries.piece].length
            entries.piece += 1
        entries.count = 0
        if entries.piece < codes.piece_count and codes.pieces[entries.piece].window == window:
            entries.count = codes.pieces[entries.piece].length
        return entries.count


cdef inline void intersect(uint8_t *marks, const uint8_t *others, size_t count) noexcept nogil:
    cdef size_t i
    for i in range(count):
        marks[i] &= others[i]
