cimport cython
from libc.stdint cimport uint32_t, uint64_t

from asc_core.search.buffer cimport Buffer
from asc_core.search.collector cimport Collector
from asc_core.search.part cimport Part
from asc_core.search.terms cimport QueryTerms
from asc_core.simd.kernels cimport Hit, Kernels, Match
from asc_core.storage.postings cimport Postings


cdef enum:
    BATCH = 128  # octets: their sums fill a quarter of the first-level cache
    TERMS_AT_ONCE = 32


@cython.final
cdef class Scorer:
    cdef uint64_t documents_scored
    cdef Part part
    cdef QueryTerms terms
    cdef Collector collector
    cdef const Kernels *kernels
    cdef uint32_t octets[BATCH]
    cdef size_t count
    cdef double *sums
    cdef Match *matches
    cdef Hit *hits
    cdef Buffer sums_buffer, matches_buffer, hits_buffer

    cdef void flush(self) noexcept nogil
    cdef void add_terms(self, const Postings *postings, size_t count) noexcept nogil
    cdef size_t find(self, const Postings *postings, Match *matches) noexcept nogil

    cdef inline void add(self, uint32_t octet) noexcept nogil:
        """Queues an octet. Between flushes they must ascend."""
        self.octets[self.count] = octet
        self.count += 1
        if self.count == BATCH:
            self.flush()
