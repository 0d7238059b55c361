cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t

from asc_core.simd.kernels cimport prefetch


@cython.final
cdef class Features:
    cdef int64_t[::1] offsets
    cdef uint32_t[::1] terms
    cdef uint8_t[::1] weights
    cdef size_t width

    cdef size_t size_of(self, const uint32_t[::1] documents) except? 0

    cdef inline void prefetch_rows(self, const uint32_t[::1] documents,
                                   Py_ssize_t index) noexcept nogil:
        """Prefetches rows for a loop that is at documents[index]. A row is 3 cache lines."""
        cdef int64_t start
        if index + 16 < documents.shape[0]:
            prefetch(&self.offsets[documents[index + 16]])
            start = self.offsets[documents[index + 8]]
            prefetch(&self.weights[start])
            prefetch(&self.terms[start])
            prefetch(&self.terms[start] + 16)
            prefetch(&self.terms[start] + 32)
