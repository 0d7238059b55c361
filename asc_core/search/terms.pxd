cimport cython
from libc.stdint cimport uint32_t

from asc_core.search.buffer cimport Buffer
from asc_core.search.part cimport Part
from asc_core.storage.postings cimport Postings


cdef struct WeightedTerm:
    const char *name
    uint32_t length
    uint32_t hash
    float weight


@cython.final
@cython.no_gc
cdef class WeightedTerms:
    # A query's terms, in the order that every score sums them: by their weight, then by name.
    cdef WeightedTerm *terms
    cdef size_t count
    cdef readonly tuple names  # in the query's own order. `terms` points into these strings.


@cython.final
cdef class QueryTerms:
    # The postings of those weighted terms that a part has, in the same order.
    cdef Postings *postings
    cdef size_t count
    cdef Part part
    cdef Buffer buffer

    cdef void prefetch_buckets(self, WeightedTerms query) noexcept nogil
    cdef void prefetch_records(self, WeightedTerms query) noexcept nogil
    cdef int look_up(self, WeightedTerms query) except -1 nogil
