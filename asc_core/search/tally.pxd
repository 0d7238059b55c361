cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport uint32_t, uint64_t


@cython.final
cdef class FieldSets:
    cdef str name
    cdef tuple by_part  # of ValueSets
    cdef PyObject **at  # its items, for use without the GIL


cdef struct Tallied:
    uint32_t part, number  # the set, as the first part that had it numbers it
    uint64_t count


@cython.final
@cython.no_gc
cdef class Tally:
    cdef FieldSets field
    cdef Tallied *entries
    cdef size_t count, room
    cdef uint32_t *buckets  # each 0, or an entry's index plus 1
    cdef size_t bucket_count  # 0 until the buckets are needed

    cdef int append(self, uint32_t part, uint32_t number, uint64_t count) except -1 nogil
    cdef bint add(self, uint32_t part, uint32_t number, uint64_t count) except -1 nogil
    cdef int rehash(self) except -1 nogil
    cdef void clear(self) noexcept nogil
    cdef object facet(self, size, double deadline)
