cimport cython
from libc.stdint cimport uint32_t

from asc_core.search.part cimport Part
from asc_core.search.terms cimport QueryTerms
from asc_core.storage.postings cimport Header, Postings


cdef struct Impacts:
    # A chunk of a term's postings, decoded.
    uint32_t *slots
    float *values
    size_t count
    uint32_t following  # the slot of the first posting after the chunk, or END


cdef class Derivation:
    cdef Part part
    cdef Postings postings
    cdef void *made  # the result so far, from malloc
    cdef size_t passes_left  # over the list, including the current pass
    cdef uint32_t next_slot

    cdef int take(self, const Impacts *impacts) except -1 nogil
    cdef void *resize(self, size_t size) except NULL nogil
    cdef int resume(self, double deadline) except -1


@cython.final
cdef class Derived:
    cdef Part part
    cdef object kind
    cdef void **by_term
    cdef size_t room
    cdef bint is_complete
    cdef dict unfinished
    cdef list buffers

    cdef int cover(self, const Header *header, double deadline) except -1
    cdef int cover_query(self, QueryTerms terms, double deadline) except -1
    cdef int cover_all(self) except -1
