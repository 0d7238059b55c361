cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t


@cython.final
cdef class Features:
    cdef int64_t[::1] offsets
    cdef uint32_t[::1] terms
    cdef uint8_t[::1] weights
    cdef size_t width
