cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from asc_core.search.allowed cimport Allowed
from asc_core.search.buffer cimport Buffer
from asc_core.search.clauses cimport Clauses, Condition
from asc_core.search.marker cimport Marker
from asc_core.search.phrases cimport Phrases
from asc_core.search.rules cimport Rules


@cython.final
cdef class Matcher(Marker):
    # The marker's terms are the clauses' names, and it has candidates if a word is required.
    cdef Phrases phrases
    cdef uint64_t *order  # the required conditions' numbers, the rarest last
    # The result: a byte per octet of the part and, if a word is required, the open octets.
    cdef uint8_t *masks
    cdef uint32_t *open_list
    cdef uint8_t *passing  # the masks of the window under way
    # Marks, a byte per octet of the window. Only those of the candidates mean anything.
    cdef uint8_t *word
    cdef uint8_t *spelling
    cdef uint8_t *term
    cdef uint8_t *counters
    cdef Buffer terms_buffer, result_buffer, windows_buffer, phrases_buffer

    cdef int narrow(self, Allowed *allowed, Clauses clauses, Rules *rules) except -1 nogil
    cdef int reserve(self, Clauses clauses) except -1 nogil
    cdef void look_up(self, Clauses clauses) noexcept nogil
    cdef bint order_required(self, Clauses clauses) noexcept nogil
    cdef void narrow_window(self, Clauses clauses, const Allowed *allowed,
                            Rules *rules) noexcept nogil
    cdef bint seed(self, Clauses clauses, const Condition *condition, Rules *rules) noexcept nogil
    cdef void keep_counted(self, Clauses clauses, Rules *rules) noexcept nogil
    cdef void keep(self, const uint8_t *marks, uint8_t flip) noexcept nogil
    cdef void clear(self, uint8_t *marks) noexcept nogil
    cdef void mark_word(self, Clauses clauses, const Condition *condition,
                        Rules *rules) noexcept nogil
