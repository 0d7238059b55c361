cimport cython
from libc.stdint cimport uint8_t

from asc_core.search.allowed cimport Allowed
from asc_core.search.buffer cimport Buffer
from asc_core.search.marker cimport Marker
from asc_core.search.rules cimport Rules
from asc_core.search.tally cimport Tally
from asc_core.search.terms cimport QueryTerms


@cython.final
cdef class MatchCounter(Marker):
    cdef uint8_t *matches  # a bit per slot, and then zeros up to a whole word
    cdef size_t words, match_count
    cdef Buffer entries_buffer, matches_buffer, counts_buffer, seen_buffer

    cdef Py_ssize_t count(self, QueryTerms terms, const Allowed *allowed,
                          Rules *rules) except -1 nogil
    cdef void take_candidates(self, const Allowed *allowed, size_t taken) noexcept nogil
    cdef void keep_phrases(self, const Allowed *allowed, Rules *rules) noexcept nogil
    cdef int count_values(self, Tally tally, size_t part) except -1 nogil
