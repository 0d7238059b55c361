cimport cython
from cpython cimport array
from libc.stdint cimport uint8_t, uint32_t, uint64_t


cdef struct Name:
    const uint8_t *start
    size_t length
    uint64_t head  # its first eight bytes, padded with zeros
    uint32_t hash


@cython.final
cdef class Interner:
    cdef size_t count
    cdef uint64_t[::1] buckets  # a name's hash << 32 | its offset in `entries`; 0 if empty
    cdef array.array entries  # for each name: its number, its length, then at least eight bytes
    cdef array.array offsets  # into `entries`, by number

    cdef Py_ssize_t add_all(self, bytes pieces, uint8_t terminator, array.array numbers) except -1
    cdef int add_batch(self, const Name *names, size_t count, uint32_t *numbers) except -1
    cdef uint32_t add(self, const Name *name) except? 0
    cdef int grow(self) except -1
    cdef bytes name(self, size_t number)
    cdef const uint32_t *entry(self, size_t number) noexcept nogil
