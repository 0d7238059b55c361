from libc.stdint cimport uint8_t, uint32_t


cdef class SortedSlots:
    cdef const uint32_t[::1] slots
    cdef dict runs

    cdef Py_ssize_t entries_before(self, bytes prefix, bytes key) except -1
    cdef int mark_entries(self, size_t start, size_t end, uint8_t[::1] bitmap) except -1
    cdef void scatter(self, size_t start, size_t end, uint8_t[::1] bitmap) noexcept
