cimport cython
from libc.stdint cimport uint32_t, uint64_t

from asc_core.search.buffer cimport Buffer
from asc_core.search.part cimport Part
from asc_core.storage.postings cimport Postings


cdef struct Name:
    # A term as a part stores it, with its field's prefix.
    const char *text
    uint32_t length
    uint32_t hash


cdef struct WeightedTerm:
    Name name
    float weight


cdef Name name_in_field(str term, size_t field, list owners) except *


@cython.final
@cython.no_gc
cdef class WeightedTerms:
    # A query's terms, in the order that every score sums them: by their weight, then by name.
    cdef WeightedTerm *terms
    cdef size_t count
    cdef list owners  # what the terms' names point into, in the query's own order


@cython.final
cdef class QueryTerms:
    # The postings of those weighted terms that a part has, in the same order.
    cdef Postings *postings
    cdef size_t count
    cdef uint64_t text_fields  # a bit for each field of text that has one of them
    cdef Part part
    cdef Buffer buffer

    cdef void prefetch_buckets(self, WeightedTerms query) noexcept nogil
    cdef void prefetch_records(self, WeightedTerms query) noexcept nogil
    cdef int look_up(self, WeightedTerms query) except -1 nogil
