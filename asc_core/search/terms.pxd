cimport cython
from libc.stdint cimport uint64_t

from asc_core.search.buffer cimport Buffer
from asc_core.search.part cimport Part
from asc_core.storage.postings cimport Header, Postings


cdef struct Lookup:
    const char *name
    size_t length
    size_t bucket
    float weight
    const Header *header


@cython.final
cdef class QueryTerms:
    # The terms that the part has, in the order of every sum: by their weight in the query, before
    # any idf, and then by name.
    cdef Postings *postings
    cdef size_t count
    cdef Part part
    cdef Buffer postings_buffer, lookups_buffer, keys_buffer

    cdef int load(self, dict weights) except -1
    cdef void look_up(self, Lookup *lookups, size_t count, uint64_t *keys) noexcept nogil
    cdef void open(self, const Lookup *lookup, Postings *postings) noexcept nogil
