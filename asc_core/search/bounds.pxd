cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint32_t

from asc_core.search.allowed cimport Allowed
from asc_core.search.buffer cimport Buffer
from asc_core.search.part cimport Part
from asc_core.search.rules cimport Rules
from asc_core.search.terms cimport QueryTerms
from asc_core.simd.kernels cimport Kernels
from asc_core.storage.postings cimport CODES, TOP_CODE, Piece


cdef struct ListCursor:
    const Piece *piece
    const Piece *end
    const uint16_t *items
    const uint16_t *shares


@cython.final
cdef class Bounds:
    # Bounds are integer multiples of `unit`, rounded up. Zero means that no document matches.
    cdef uint16_t *segments
    cdef uint16_t *clusters  # MaxSBound
    cdef uint16_t highest
    cdef double unit
    cdef uint16_t *shares  # what each term adds to a bound, by code

    cdef Part part
    cdef const Kernels *kernels
    cdef const uint8_t **rows
    cdef uint8_t *row_luts
    cdef ListCursor *lists
    cdef size_t row_count, list_count
    cdef list buffers
    cdef Buffer shares_buffer, rows_buffer, row_luts_buffer, lists_buffer

    cdef int reserve(self, size_t terms) except -1 nogil
    cdef void compute(self, QueryTerms terms, const Allowed *allowed, Rules *rules) noexcept nogil
    cdef void share_out(self, QueryTerms terms) noexcept nogil
    cdef void choose_unit(self, QueryTerms terms) noexcept nogil
    cdef void fill_shares(self, QueryTerms terms) noexcept nogil
    cdef void add_window(self, size_t window) noexcept nogil
    cdef void close_segments(self, size_t window, const Allowed *allowed) noexcept nogil
    cdef double cluster_mean(self, size_t cluster) noexcept nogil
    cdef void drop_cluster(self, size_t cluster) noexcept nogil
    cdef uint16_t cut(self, size_t segments, uint16_t least, uint16_t most) noexcept nogil

    cdef inline uint32_t most_of(self, size_t first, size_t end) noexcept nogil:
        """The most that the terms from `first` up to `end` add to any segment's bound."""
        cdef uint32_t most = 0
        cdef size_t i
        for i in range(first, end):
            most += self.shares[CODES * i + TOP_CODE]
        return most


cdef uint32_t least_units(double score, double unit) noexcept nogil
cdef uint16_t bisect(const Kernels *kernels, const uint16_t *values, size_t count, size_t wanted,
                     uint16_t least, uint16_t most) noexcept nogil
