cimport cython
from libc.stdint cimport int16_t, uint16_t, uint32_t, uint64_t

from asc_core.search.allowed cimport Allowed
from asc_core.search.bounds cimport Bounds
from asc_core.search.collector cimport Collector
from asc_core.search.part cimport Part
from asc_core.search.rules cimport Rules
from asc_core.search.terms cimport QueryTerms
from asc_core.simd.kernels cimport Batch, EntryRef, Hit, Kernels
from asc_core.storage.postings cimport Codes


cdef enum:
    BATCH = 256  # octets per batch: their sums fill half of the L1 cache
    MAX_TERMS_PER_STEP = 32


cdef struct Run:
    # The octets of a batch that fall in one window.
    uint32_t window
    uint32_t end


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
    cdef Run *runs
    cdef size_t run_count
    cdef int16_t *targets  # by octet: its index in the batch if `targets_marked`, or else -1
    cdef bint targets_marked
    cdef list buffers

    cdef void flush(self) noexcept nogil
    cdef void prefetch_norms(self) noexcept nogil
    cdef void apply_masks(self) noexcept nogil
    cdef size_t step_end(self, size_t first) noexcept nogil
    cdef void add_terms(self, size_t first, size_t last) noexcept nogil
    cdef void split_by_window(self) noexcept nogil
    cdef void mark_targets(self, bint marked) noexcept nogil
    cdef size_t find(self, const Codes *codes, EntryRef *refs) noexcept nogil
    cdef size_t scan_piece(self, const uint16_t *items, size_t length, uint32_t entry,
                           size_t first, size_t last, EntryRef *refs) noexcept nogil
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
