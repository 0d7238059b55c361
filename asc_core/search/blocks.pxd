# A term's postings cut into blocks, with the largest impact in each.
from libc.stdint cimport uint32_t

from asc_core.search.derived cimport Derivation, Impacts


cdef struct Block:
    uint32_t end  # the first slot (for anytime, the first cluster) after the block
    float top


cdef struct Blocks:
    size_t count
    Block *items


cdef inline Blocks *with_room(Derivation work, size_t more) except NULL nogil:
    """Returns the blocks that `work` has made so far, reallocated with room for `more`."""
    cdef size_t count = (<Blocks *>work.made).count if work.made != NULL else 0
    cdef Blocks *blocks = <Blocks *>work.resize(sizeof(Blocks) + (count + more) * sizeof(Block))
    blocks[0] = Blocks(count, <Block *>(blocks + 1))
    return blocks


cdef inline uint32_t slot_at(const Impacts *impacts, size_t posting) noexcept nogil:
    """A posting's slot. `posting` may be `impacts.count`, the first one after the chunk."""
    return impacts.slots[posting] if posting < impacts.count else impacts.following


cdef inline void add_block(Blocks *blocks, const Impacts *impacts, size_t first, size_t last,
                           uint32_t end) noexcept nogil:
    """Appends the block of the postings from `first` up to `last`."""
    cdef float top = 0
    cdef size_t i
    for i in range(first, last):
        top = max(top, impacts.values[i])
    blocks.items[blocks.count] = Block(end, top)
    blocks.count += 1
