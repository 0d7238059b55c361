from libc.stdint cimport uint32_t, uint64_t

from asc_core.search.algorithms.traversal cimport Term, Traversal
from asc_core.search.allowed cimport allows
from asc_core.storage.cursor cimport END


cdef class Wand(Traversal):
    # `keys` holds each list's slot over its number, ascending, and then one key above them all.

    cdef void order_lists(self) noexcept nogil
    cdef void pass_pivot(self, size_t leading) noexcept nogil
    cdef void score(self, size_t leading) noexcept nogil
    cdef void skip(self, size_t place, uint32_t slot) noexcept nogil

    cdef inline Term *list_at(self, size_t place) noexcept nogil:
        return self.lists + <uint32_t>self.keys[place]

    cdef inline uint32_t slot_at(self, size_t place) noexcept nogil:
        return self.keys[place] >> 32

    cdef inline size_t find_pivot(self) noexcept nogil:
        """How many lists are at the pivot document or before it; 0 if there is no pivot.

        No earlier document can reach the threshold, as too few lists have yet to pass it.
        """
        cdef double bound = 0
        cdef size_t place = 0
        while self.slot_at(place) != END:
            bound += self.list_at(place).bound
            place += 1
            if self.collector.reaches(bound, 1):
                while self.slot_at(place) == self.slot_at(place - 1):
                    place += 1
                return place
        return 0

    cdef inline bint is_barred(self, size_t leading) noexcept nogil:
        return not allows(&self.allowed, self.slot_at(leading - 1))

    cdef inline void approach(self, size_t leading) noexcept nogil:
        """Brings the last list that is before the pivot document up to it."""
        cdef size_t place = leading - 1
        cdef uint32_t pivot = self.slot_at(place)
        while self.slot_at(place) == pivot:
            place -= 1
        self.skip(place, pivot)

    cdef inline void sink(self, size_t place) noexcept nogil:
        """Restores the order once a list has moved on."""
        cdef uint64_t key = <uint64_t>self.list_at(place).cursor.slot << 32
        cdef uint64_t *keys = self.keys
        key |= <uint32_t>keys[place]
        while keys[place + 1] >> 32 < key >> 32:
            keys[place] = keys[place + 1]
            place += 1
        keys[place] = key
