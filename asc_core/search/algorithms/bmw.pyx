"""BlockMax-WAND (Ding and Suel, 2011).

WAND picks the pivot. The maxima of the blocks that contain the pivot then give a tighter bound. If
that bound is below the threshold, every document up to the end of one of those blocks is skipped.
"""

from libc.stdint cimport uint32_t

from asc_core.search.algorithms.traversal cimport Term
from asc_core.search.blocks cimport add_block, slot_at, with_room
from asc_core.search.rules cimport expires
from asc_core.storage.cursor cimport END


cdef class FixedBlocks(Derivation):
    """A list's last block ends at END, so that every document falls in one."""

    cdef int take(self, const Impacts *impacts) except -1 nogil:
        return cut_evenly(self, impacts)


cdef class Bmw(Wand):
    derives = FixedBlocks

    cdef void run(self) noexcept nogil:
        cdef size_t i, count = self.terms.count
        self.order_lists()
        for i in range(count):
            self.lists[i].block = (<const Blocks *>self.derived_for(i)).items
        cdef size_t leading = self.find_pivot()
        while leading and not expires(&self.rules, count):
            if self.is_pivot_excluded(leading):
                self.pass_pivot(leading)
            elif not self.collector.reaches(self.block_bound(leading), 1):
                if not self.leave_blocks(leading):
                    return
            elif self.slot_at(0) == self.slot_at(leading - 1):
                self.score(leading)
            else:
                self.approach(leading)
            leading = self.find_pivot()

    cdef double block_bound(self, size_t leading) noexcept nogil:
        """The paper's shallow moves: finds the pivot's block in each list, and sums the maxima."""
        cdef uint32_t pivot = self.slot_at(leading - 1)
        cdef double bound = 0
        cdef Term *term
        cdef size_t index
        for index in range(leading):
            term = self.list_at(index)
            while term.block.end <= pivot:
                term.block += 1
            bound += term.scale * term.block.top
        return bound

    cdef bint leave_blocks(self, size_t leading) noexcept nogil:
        """Skips the highest-bound list to where the block bound can change. False at the end."""
        cdef uint32_t target = self.slot_at(leading)
        cdef size_t index, highest = 0
        for index in range(leading):
            target = min(target, self.list_at(index).block.end)
            if self.list_at(index).bound > self.list_at(highest).bound:
                highest = index
        if target != END:
            self.skip(highest, target)
        return target != END


cdef int cut_evenly(Derivation work, const Impacts *impacts) except -1 nogil:
    cdef Blocks *blocks = with_room(work, (impacts.count + BLOCK_SIZE - 1) // BLOCK_SIZE)
    cdef size_t last, first = 0
    while first < impacts.count:
        last = min(first + BLOCK_SIZE, impacts.count)
        add_block(blocks, impacts, first, last, slot_at(impacts, last))
        first = last
    return 0
