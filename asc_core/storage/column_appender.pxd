cimport cython
from libc.stdint cimport uint32_t

from asc_core.storage.column_layout cimport Layout
from asc_core.storage.strings cimport String


@cython.final
cdef class ColumnAppender:
    cdef dict arrays
    cdef Layout layout
    # How much of each array is used. `value_count` is for `offsets`, and `byte_count` for `values`.
    cdef size_t column_count, name_bytes, value_count, byte_count, end_count, slot_count
    cdef size_t first_end, width  # of the open column: its start in `ends`, and its last width
    cdef bint has_one_width

    cdef void add_column(self, String name) noexcept nogil
    cdef void add_value(self, String value) noexcept nogil
    cdef void add_slot(self, uint32_t slot) noexcept nogil
    cdef void close_column(self) noexcept nogil
    cdef dict finish(self)
