# An id is an 8-byte cell, which holds a short id itself and says where a longer one is.
from libc.stdint cimport uint32_t, uint64_t


cdef list read_ids(const uint64_t *cells, const char *long_ids, const uint32_t *ranks, size_t count)
