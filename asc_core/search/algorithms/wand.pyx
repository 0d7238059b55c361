"""WAND (Broder et al., 2003).

The lists are kept sorted by their current documents. The pivot is the document of the first list
at which the running sum of bounds reaches the threshold. If all earlier lists are on the pivot too,
it is scored; otherwise one of them skips to it.
"""

from libc.stdint cimport UINT64_MAX

from asc_core.ordering cimport sort
from asc_core.search.allowed cimport next_allowed
from asc_core.search.rules cimport expires
from asc_core.storage.cursor cimport advance, seek


cdef class Wand(Traversal):
    cdef void run(self) noexcept nogil:
        self.order_lists()
        cdef size_t count = self.terms.count, leading = self.find_pivot()
        while leading and not expires(&self.rules, count):
            if self.is_pivot_excluded(leading):
                self.pass_pivot(leading)
            elif self.slot_at(0) == self.slot_at(leading - 1):
                self.score(leading)
            else:
                self.approach(leading)
            leading = self.find_pivot()

    cdef void order_lists(self) noexcept nogil:
        cdef size_t i, count = self.terms.count
        self.open_lists()
        for i in range(count):
            self.keys[i] = ~(<uint64_t>self.lists[i].cursor.slot << 32 | i)
        sort(self.keys, count)
        for i in range(count):
            self.keys[i] = ~self.keys[i]
        self.keys[count] = UINT64_MAX

    cdef void pass_pivot(self, size_t leading) noexcept nogil:
        """Moves the leading lists to the next document that is allowed."""
        cdef uint32_t slot = next_allowed(&self.allowed, self.slot_at(leading - 1))
        cdef size_t index
        for index in reversed(range(leading)):
            self.pass_to(self.list_at(index), slot)
            self.sink(index)

    cdef void score(self, size_t leading) noexcept nogil:
        """Scores the document that the leading lists are all on, and moves them past it."""
        cdef uint32_t slot = self.slot_at(0)
        cdef double total = 0
        cdef size_t index
        for index in reversed(range(leading)):
            total += self.take(self.list_at(index))
            advance(&self.list_at(index).cursor)
            self.sink(index)
        self.finish(slot, total)

    cdef void skip(self, size_t index, uint32_t slot) noexcept nogil:
        seek(&self.list_at(index).cursor, slot)
        self.sink(index)
