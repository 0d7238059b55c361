cimport cython
from libc.stdint cimport int16_t, uint16_t, uint32_t, uint64_t

from asc_core.search.allowed cimport Allowed
from asc_core.search.bounds cimport Bounds
from asc_core.search.collector cimport Collector
from asc_core.search.part cimport Part
from asc_core.search.rules cimport Rules
from asc_core.search.terms cimport QueryTerms
from asc_core.simd.kernels cimport WINDOW, Batch, EntryRef, Hit, Kernels
from asc_core.storage.postings cimport Piece, Postings


cdef enum:
    BATCH = 256  # octets per batch: their sums fill half of the L1 cache
    MAX_TERMS_PER_STEP = 32


cdef struct Found:
    # One term's entries in a batch.
    EntryRef *refs
    size_t count


cdef struct ListSearch:
    const Piece *piece
    const Piece *end
    const uint16_t *items
    uint32_t entry  # the number of the piece's first item
    Found *found


@cython.final
cdef class Scorer:
    cdef uint64_t documents_scored
    cdef double eta
    cdef Allowed allowed
    cdef Rules *rules
    cdef Part part
    cdef QueryTerms terms
    cdef Bounds bounds
    cdef Collector collector
    cdef const Kernels *kernels
    cdef Batch batch
    cdef EntryRef *refs
    cdef Hit *hits
    cdef int16_t targets[WINDOW]  # by octet of one window: its index in the batch, or -1
    cdef list buffers

    cdef size_t add_segments(self, const uint32_t *segments, size_t count) noexcept nogil
    cdef void flush(self) noexcept nogil
    cdef void prefetch_norms(self) noexcept nogil
    cdef void apply_masks(self) noexcept nogil
    cdef size_t step_end(self, size_t first) noexcept nogil
    cdef void add_terms(self, size_t first, size_t last) noexcept nogil
    cdef void find(self, const Postings *postings, size_t terms, Found *found) noexcept nogil
    cdef size_t window_end(self, size_t first) noexcept nogil
    cdef void find_in_window(self, ListSearch *searches, size_t lists, size_t first,
                             size_t last) noexcept nogil
    cdef void mark_targets(self, size_t first, size_t last, bint marked) noexcept nogil
    cdef size_t scan_piece(self, const ListSearch *search, size_t first, size_t last,
                           EntryRef *refs) noexcept nogil
    cdef void cap_unspent(self, size_t first) noexcept nogil
    cdef void sift(self) noexcept nogil
    cdef void harvest(self) noexcept nogil

    cdef inline void add(self, uint32_t octet, uint32_t bound) noexcept nogil:
        """Queues an octet with its segment's bound. Between flushes the octets must ascend."""
        self.batch.octets[self.batch.count] = octet
        self.batch.unspent[self.batch.count] = bound
        self.batch.count += 1
        if self.batch.count == BATCH:
            self.flush()
