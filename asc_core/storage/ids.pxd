# An id is an 8-byte cell, which holds a short id itself and says where any other is.
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from asc_core.simd.kernels cimport prefetch


cdef enum:
    LONGEST_INLINE = 7
    AHEAD = 12  # ids to prefetch


cdef struct Ids:
    # By rank. The low byte is the length of the ASCII id in the others, or it is 0 and the cell is
    # offset << 24 | length << 8.
    const uint64_t *cells
    const char *long_ids


cdef struct Id:
    const char *text
    size_t length
    bint is_inline


cdef inline void prefetch_ids(const Ids *ids, const uint32_t *ranks, size_t count) noexcept nogil:
    """Starts what `id_at` keeps up."""
    cdef size_t i
    for i in range(min(count, <size_t>(2 * AHEAD))):
        prefetch(ids.cells + ranks[i])


cdef inline Id id_at(const Ids *ids, const uint32_t *ranks, size_t i, size_t count) noexcept nogil:
    """The id of ranks[i], for a loop over all `count` of them."""
    cdef const uint64_t *cell = ids.cells + ranks[i]
    if i + 2 * AHEAD < count:
        prefetch(ids.cells + ranks[i + 2 * AHEAD])
        if not <uint8_t>ids.cells[ranks[i + AHEAD]]:
            prefetch(ids.long_ids + (ids.cells[ranks[i + AHEAD]] >> 24))
    if <uint8_t>cell[0]:
        return Id(<const char *>cell + 1, <uint8_t>cell[0], True)
    return Id(ids.long_ids + (cell[0] >> 24), cell[0] >> 8 & 0xffff, False)


cdef list read_ids(const Ids *ids, const uint32_t *ranks, size_t count)
