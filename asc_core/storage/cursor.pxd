# Walks one term's postings in slot order.
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from asc_core.simd.kernels cimport (
    GROUP, STRIPE, WINDOW, Group, list_key, load64, low_bits, lowest_bit, narrow, nonzero_codes,
    weight_at,
)
from asc_core.storage.postings cimport OCTET, Codes, Piece, Postings, count_bits


cdef extern from *:
    const uint32_t END "UINT32_MAX"  # a cursor's slot once it is past its last posting

cdef enum:
    WORD = 16  # codes in 64 bits
    NEAR = 8  # most seeks in a list end within this many items


cdef struct Cursor:
    uint32_t slot
    unsigned mask  # the entry's slots, from the current one on
    uint32_t entry
    uint32_t posting
    const Postings *postings
    const Piece *piece  # in a list: the piece that holds `entry`
    uint32_t piece_end  # the first entry after that piece


cdef inline void start(Cursor *cursor, const Postings *postings, uint32_t slot) noexcept nogil:
    """Moves to the term's first posting at `slot` or after it."""
    cdef const Piece *piece = postings.octets.pieces
    cursor[0] = Cursor(0, 0, 0, 0, postings, piece, piece.length if piece != NULL else 0)
    jump(cursor, slot // OCTET)
    seek(cursor, slot)


cdef inline void advance(Cursor *cursor) noexcept nogil:
    cursor.posting += 1
    cursor.mask &= cursor.mask - 1
    settle(cursor)


cdef inline void seek(Cursor *cursor, uint32_t slot) noexcept nogil:
    """Moves forward to the first posting at or after `slot`, which must lie within the part."""
    cdef unsigned passed
    if cursor.slot // OCTET < slot // OCTET:
        jump(cursor, slot // OCTET)
    if cursor.slot < slot:
        passed = low_bits(cursor.mask, slot % OCTET)
        cursor.posting += count_bits(passed)
        cursor.mask ^= passed
        settle(cursor)


cdef inline float impact(const Cursor *cursor) noexcept nogil:
    cdef const float *norms = cursor.postings.norms
    cdef float weight = weight_at(&cursor.postings.weights, cursor.posting)
    return weight / (weight + norms[cursor.slot]) if norms != NULL else weight


cdef inline float contribution(const Cursor *cursor) noexcept nogil:
    """What the term adds to the current document's score, rounded as the kernels round it."""
    return cursor.postings.weights.query_weight * impact(cursor)


cdef inline void settle(Cursor *cursor) noexcept nogil:
    """Moves to the mask's first slot or, if it has none left, to the next entry."""
    if cursor.mask:
        cursor.slot = cursor.slot // OCTET * OCTET + lowest_bit(cursor.mask)
    else:
        cursor.entry += 1
        enter(cursor, cursor.slot // OCTET + 1)


cdef inline void enter(Cursor *cursor, size_t octet) noexcept nogil:
    """Moves to the first slot of `entry`, which is the first entry in `octet` or after it."""
    cdef const Postings *postings = cursor.postings
    if cursor.entry == postings.octets.count:
        cursor.slot = END
        return
    if postings.octets.row != NULL:
        octet = next_in_row(postings.octets.row, octet)
    else:
        if cursor.entry == cursor.piece_end:
            next_piece(cursor)
        octet = cursor.piece.window * WINDOW + (postings.octets.items[cursor.entry] >> 4)
    cursor.mask = postings.weights.groups[cursor.entry // GROUP].masks[cursor.entry % GROUP]
    cursor.slot = octet * OCTET + lowest_bit(cursor.mask)


cdef inline void jump(Cursor *cursor, size_t octet) noexcept nogil:
    """Moves to the first entry in `octet` or after it."""
    cdef const Postings *postings = cursor.postings
    if postings.octets.row != NULL:
        cursor.entry = entries_before(&postings.octets, octet)
    else:
        skip_in_list(cursor, octet)
    enter(cursor, octet)
    cdef const Group *group = postings.weights.groups + cursor.entry // GROUP
    cursor.posting = group.first_posting + count_bits(
        low_bits(load64(group.masks), cursor.entry % GROUP * 8))


cdef inline void next_piece(Cursor *cursor) noexcept nogil:
    cursor.piece += 1
    cursor.piece_end += cursor.piece.length


cdef inline void skip_in_list(Cursor *cursor, size_t octet) noexcept nogil:
    cdef const Codes *codes = &cursor.postings.octets
    cdef uint16_t key = list_key(octet)
    cdef size_t length
    while cursor.piece.window < octet // WINDOW:
        cursor.entry = cursor.piece_end
        if cursor.entry == codes.count:
            return
        next_piece(cursor)
    if cursor.piece.window == octet // WINDOW:
        length = cursor.piece_end - cursor.entry
        if length > NEAR and codes.items[cursor.entry + NEAR - 1] >= key:
            length = NEAR
        cursor.entry += narrow(codes.items + cursor.entry, length, key, 1)
        cursor.entry += codes.items[cursor.entry] < key


cdef inline size_t next_in_row(const uint8_t *row, size_t octet) noexcept nogil:
    """The first octet from `octet` on whose code is not zero. There must be one."""
    cdef uint64_t codes = load64(row + octet // 2) >> octet % 2 * 4
    while not codes:
        octet = octet // 2 * 2 + WORD
        codes = load64(row + octet // 2)
    return octet + lowest_bit(codes) // 4


cdef inline uint32_t entries_before(const Codes *codes, size_t octet) noexcept nogil:
    cdef const uint8_t *stripe = codes.row + octet // STRIPE * (STRIPE // 2)
    cdef size_t earlier, word = octet % STRIPE // WORD
    cdef uint64_t before = low_bits(nonzero_codes(stripe + 8 * word), octet % WORD * 4)
    # Shift each earlier word onto its own bit of the nibbles, so one popcount covers all.
    for earlier in range(3):
        before |= nonzero_codes(stripe + 8 * earlier) << (earlier + 1) & -<uint64_t>(earlier < word)
    return codes.ranks[octet // STRIPE] + count_bits(before)
