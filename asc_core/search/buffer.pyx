"""Working memory that outlives a query, so that a query's loops allocate nothing."""

cimport cython
from libc.stdint cimport uint8_t
from libc.stdlib cimport calloc, free

from asc_core.simd.kernels cimport CACHE_LINE, SLACK
from asc_core.storage.postings cimport aligned


@cython.final
cdef class Buffer:
    cdef void *reserve(self, size_t size) except NULL nogil:
        """Returns room for `size` bytes plus the kernels' slack. Growing zeroes the content."""
        if self.data == NULL or size > self.size:
            free(self.data)
            self.data = calloc(CACHE_LINE + size + SLACK, 1)
            self.size = size
            if self.data == NULL:
                with gil:
                    raise MemoryError
        return aligned(<uint8_t *>self.data, CACHE_LINE)

    def __dealloc__(self):
        free(self.data)
