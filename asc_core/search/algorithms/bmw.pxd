from asc_core.search.algorithms.wand cimport Wand
from asc_core.search.blocks cimport Blocks
from asc_core.search.derived cimport Derivation, Impacts


cdef enum:
    BLOCK_SIZE = 64  # postings, as in the paper


cdef class Bmw(Wand):
    cdef double block_bound(self, size_t leading) noexcept nogil
    cdef bint leave_blocks(self, size_t leading) noexcept nogil


cdef int cut_evenly(Derivation work, const Impacts *impacts) except -1 nogil
