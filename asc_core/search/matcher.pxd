cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint64_t

from asc_core.search.allowed cimport Allowed
from asc_core.search.buffer cimport Buffer
from asc_core.search.clauses cimport Clauses, Condition
from asc_core.search.part cimport Part
from asc_core.search.phrases cimport Phrases
from asc_core.search.rules cimport Rules
from asc_core.simd.kernels cimport Kernels
from asc_core.storage.postings cimport Postings


@cython.final
cdef class Matcher:
    cdef Part part
    cdef const Kernels *kernels
    cdef Phrases phrases
    cdef Postings *postings  # in the order of the clauses' names; no header if the part lacks one
    cdef uint64_t *order  # the required conditions' numbers, the rarest last
    cdef uint8_t *masks  # the result: a byte per octet of the part
    # The window under way.
    cdef size_t first, octets
    cdef uint8_t *passing  # its piece of `masks`
    cdef size_t open_octets
    cdef uint16_t *open_list  # those octets, if `is_listed`
    cdef bint is_listed
    cdef uint8_t *word
    cdef uint8_t *spelling
    cdef uint8_t *term
    cdef uint8_t *counters
    cdef uint16_t *row_items
    cdef Buffer postings_buffer, order_buffer, masks_buffer, windows_buffer, phrases_buffer

    cdef int narrow(self, Allowed *allowed, Clauses clauses, Rules *rules) except -1 nogil
    cdef int reserve(self, Clauses clauses) except -1 nogil
    cdef void look_up(self, Clauses clauses) noexcept nogil
    cdef bint order_required(self, Clauses clauses) noexcept nogil
    cdef void narrow_window(self, Clauses clauses, Rules *rules) noexcept nogil
    cdef void keep_counted(self, Clauses clauses, Rules *rules) noexcept nogil
    cdef void keep(self, const uint8_t *marks, uint8_t flip) noexcept nogil
    cdef void mark_word(self, Clauses clauses, const Condition *condition,
                        Rules *rules) noexcept nogil
    cdef void mark_term(self, const Postings *postings, uint8_t *marks,
                        Rules *rules) noexcept nogil
    cdef void list_open_octets(self) noexcept nogil
