cimport cython
from libc.stdint cimport int64_t, uint32_t

cdef enum:
    # A feature is its term's number << WEIGHT_BITS | its weight.
    WEIGHT_BITS = 8
    WEIGHT_MASK = (1 << WEIGHT_BITS) - 1


@cython.final
cdef class Piece:
    cdef readonly object documents  # their rows, as a NumPy array
    cdef int64_t[::1] offsets
    cdef uint32_t[::1] features
    cdef const uint32_t *start  # of `features`, which may be empty
    cdef size_t terms
