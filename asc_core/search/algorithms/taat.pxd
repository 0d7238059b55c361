cimport cython
from libc.stdint cimport uint16_t, uint32_t

from asc_core.search.algorithms.algorithm cimport Algorithm
from asc_core.search.buffer cimport Buffer
from asc_core.simd.kernels cimport EntryCursor, Hit, Kernels
from asc_core.storage.postings cimport Postings


cdef struct Progress:
    EntryCursor cursor
    uint32_t piece


@cython.final
cdef class Taat(Algorithm):
    cdef const Kernels *kernels
    cdef Progress *progress  # by term
    cdef double *sums  # by slot of the window
    cdef uint16_t *row_items
    cdef Hit *hits
    cdef Buffer progress_buffer
    cdef list buffers

    cdef size_t add_term(self, const Postings *postings, Progress *progress,
                         size_t window) noexcept nogil
    cdef void prefetch_term(self, size_t term, size_t window) noexcept nogil
    cdef void harvest(self, size_t window) noexcept nogil
