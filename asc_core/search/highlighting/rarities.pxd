cimport cython
from libc.stdint cimport uint8_t


@cython.final
cdef class Rarities:
    cdef list parts, frequencies  # by part
    cdef double documents

    cdef double of(self, size_t part, size_t field, const uint8_t *term, size_t size) except -1
