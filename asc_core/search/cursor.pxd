# Walks one term's postings in slot order.
from libc.stdint cimport UINT32_MAX, uint32_t

from asc_core.simd.kernels cimport GROUP, WINDOW, lowest_bit, row_code, weight_at
from asc_core.storage.postings cimport OCTET, Piece, Postings


cdef struct Cursor:
    uint32_t slot  # UINT32_MAX once past the end
    const Postings *postings
    uint32_t posting
    uint32_t entry
    uint32_t octet
    unsigned mask  # the entry's slots, from the current one on
    const Piece *piece  # in a list, the entry's piece,
    uint32_t piece_end  # and the entry that follows that piece


cdef inline void start(Cursor *cursor, const Postings *postings) noexcept nogil:
    cursor[0] = Cursor(0, postings, 0, 0, 0, 0, postings.octets.pieces, 0)
    if cursor.piece != NULL:
        cursor.piece_end = cursor.piece.length
    enter(cursor)


cdef inline void advance(Cursor *cursor) noexcept nogil:
    cursor.posting += 1
    cursor.mask &= cursor.mask - 1
    if cursor.mask:
        cursor.slot = cursor.octet * OCTET + lowest_bit(cursor.mask)
    else:
        cursor.entry += 1
        cursor.octet += 1
        enter(cursor)


cdef inline void enter(Cursor *cursor) noexcept nogil:
    """Moves to the first slot of `entry`, which is in `octet` or later."""
    cdef const Postings *postings = cursor.postings
    if cursor.entry == postings.octets.count:
        cursor.slot = UINT32_MAX
        return
    if postings.octets.row != NULL:
        while not row_code(postings.octets.row, cursor.octet):
            cursor.octet += 1
    else:
        if cursor.entry == cursor.piece_end:
            cursor.piece += 1
            cursor.piece_end += cursor.piece.length
        cursor.octet = cursor.piece.window * WINDOW + (postings.octets.items[cursor.entry] >> 4)
    cursor.mask = postings.weights.groups[cursor.entry // GROUP].masks[cursor.entry % GROUP]
    cursor.slot = cursor.octet * OCTET + lowest_bit(cursor.mask)


cdef inline float contribution(const Cursor *cursor, const float *norms) noexcept nogil:
    """What the term adds to the current document's score, rounded as the kernels round it."""
    cdef float weight = weight_at(&cursor.postings.weights, cursor.posting)
    if norms != NULL:
        weight /= weight + norms[cursor.slot]
    return cursor.postings.weights.query_weight * weight
