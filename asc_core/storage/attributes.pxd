from asc_core.storage.column_layout cimport Column, Layout
from asc_core.storage.sorted_slots cimport SortedSlots
from asc_core.storage.strings cimport String


cdef class Attributes(SortedSlots):
    cdef object arrays
    cdef Layout layout

    cdef const Column *find(self, bytes name) noexcept
    cdef bint is_named(self, size_t number, String name) noexcept
    cdef size_t columns_before(self, String name) noexcept
    cdef size_t values_before(self, const Column *column, String value) noexcept
    cdef int verify_name(self, size_t number, set endings) except -1
    cdef int verify_values(self, size_t number) except -1
    cdef bint has_valid_widths(self, const Column *column) noexcept
