"""The top k of one part's search. It settles ties, and keeps the threshold and the missed bound.

Hits are appended unsorted and cut back to the best k whenever the buffer fills. At large k that
costs far less than a heap.
"""

cimport cython

from asc_core.ordering cimport select, sort


@cython.final
cdef class Collector:
    def __init__(self):
        self.buffer = Buffer()

    cdef int reset(self, size_t k, float threshold) except -1 nogil:
        self.k = self.slack = k
        self.capacity = 2 * k
        self.keys = <uint64_t *>self.buffer.reserve(self.capacity * sizeof(uint64_t))
        self.count = 0
        self.threshold = threshold
        self.missed = 0
        return 0

    cdef void tighten_often(self) noexcept nogil:
        """Cuts back more often, for algorithms that test each document against the threshold."""
        self.capacity, self.slack = self.k, 1 + self.k // 16

    cdef void tighten(self) noexcept nogil:
        """Raises the threshold to the k-th score so far."""
        if self.count >= self.k:
            select(self.keys, self.count, self.k - 1)
            self.count, self.capacity = self.k, self.k + self.slack
            self.threshold = self.score(self.k - 1)

    cdef void finish(self) noexcept nogil:
        """Leaves the hits in `keys`, best first."""
        self.tighten()
        sort(self.keys, self.count)
