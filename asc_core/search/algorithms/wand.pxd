from libc.stdint cimport uint32_t, uint64_t

from asc_core.search.algorithms.traversal cimport Term, Traversal
from asc_core.search.allowed cimport allows
from asc_core.storage.cursor cimport END


cdef class Wand(Traversal):
    # `keys` holds current slot << 32 | list number for each list, ascending, and then a sentinel.

    cdef void order_lists(self) noexcept nogil
    cdef void pass_pivot(self, size_t leading) noexcept nogil
    cdef void score(self, size_t leading) noexcept nogil
    cdef void skip(self, size_t index, uint32_t slot) noexcept nogil

    cdef inline Term *list_at(self, size_t index) noexcept nogil:
        return self.lists + <uint32_t>self.keys[index]

    cdef inline uint32_t slot_at(self, size_t index) noexcept nogil:
        return self.keys[index] >> 32

    cdef inline size_t find_pivot(self) noexcept nogil:
        """How many lists are at the pivot document or before it; 0 if there is no pivot.

        No earlier document can reach the threshold: the bounds of its lists sum to less.
        """
        cdef double bound = 0
        cdef size_t index = 0
        while self.slot_at(index) != END:
            bound += self.list_at(index).bound
            index += 1
            if self.collector.reaches(bound, 1):
                while self.slot_at(index) == self.slot_at(index - 1):
                    index += 1
                return index
        return 0

    cdef inline bint is_pivot_excluded(self, size_t leading) noexcept nogil:
        return not allows(&self.allowed, self.slot_at(leading - 1))

    cdef inline void approach(self, size_t leading) noexcept nogil:
        """Brings the last list that is before the pivot document up to it."""
        cdef size_t index = leading - 1
        cdef uint32_t pivot = self.slot_at(index)
        while self.slot_at(index) == pivot:
            index -= 1
        self.skip(index, pivot)

    cdef inline void sink(self, size_t index) noexcept nogil:
        """Moves a list to its sorted position in `keys` after its cursor has advanced."""
        cdef uint64_t key = <uint64_t>self.list_at(index).cursor.slot << 32
        cdef uint64_t *keys = self.keys
        key |= <uint32_t>keys[index]
        while keys[index + 1] >> 32 < key >> 32:
            keys[index] = keys[index + 1]
            index += 1
        keys[index] = key
