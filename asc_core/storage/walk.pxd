cimport cython
from cpython cimport array
from libc.stdint cimport uint8_t, uint32_t

from asc_core.storage.cursor cimport Cursor
from asc_core.storage.positions cimport Positions
from asc_core.storage.postings cimport Header, record_at


@cython.final
cdef class Walker:
    cdef const uint8_t[::1] records
    cdef const uint32_t[::1] term_table
    cdef const uint32_t[::1] offsets  # of the records, by term number
    cdef size_t octets, segments
    cdef object position_arrays  # which `positions` points into
    cdef Positions positions

    cdef walk(self, chosen, terms, array.array slots, array.array weights,
              array.array occurrences)
    cdef int add_occurrences(self, const Cursor *cursor, array.array occurrences) except -1

    cdef inline const Header *header(self, size_t number) noexcept:
        return record_at(&self.records[0], self.offsets[number])
