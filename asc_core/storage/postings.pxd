# The layout of a term's record, and how to find and read one. See docs/index-format.md.
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcmp

from asc_core.simd.kernels cimport GROUP, ROW_STEP, STRIPE, Group, Weights


cdef enum:
    OCTET = 8
    CODES = 16  # code 0 means that the term is absent
    TOP_CODE = CODES - 1
    RECORD_ALIGNMENT = 4  # and the unit of the offsets in the term table
    ROW_ALIGNMENT = 64
    BUCKETS_PER_TERM = 2  # the term table has this many buckets per term, plus one
    FIELD_MARK = 0xfe  # see term_names.py
    PREFIX_BYTES = 2


cdef packed struct Header:
    uint32_t number  # the term's rank in the part's sorted vocabulary
    float top  # its largest impact
    uint16_t name_length
    uint8_t bits


cdef struct Piece:
    # The items of a list that fall in one window.
    uint16_t window
    uint16_t length


cdef struct Codes:
    # A term's quantised maxima over octets or segments: a row with a code for every position,
    # or, when `row` is NULL, a list of only the positions that hold the term.
    const uint8_t *row
    const uint32_t *ranks
    const Piece *pieces
    const uint16_t *items
    uint32_t piece_count
    uint32_t count


cdef struct Postings:
    const Header *header
    float top
    Codes octets
    Codes segments
    Weights weights
    # From the statistics of the term's field. `read_postings` sets those of a vector.
    const float *norms  # BM25's, by slot; or NULL
    double bound_stretch  # the most by which impacts have grown since the part was built


cdef inline size_t round_up(size_t value, size_t step) noexcept nogil:
    return (value + step - 1) // step * step


cdef inline uint8_t *aligned(const uint8_t *at, size_t step) noexcept nogil:
    return <uint8_t *>round_up(<uintptr_t>at, step)


cdef inline size_t row_bytes(size_t positions) noexcept nogil:
    return round_up(positions, ROW_STEP) // 2


cdef inline size_t row_stripes(size_t positions) noexcept nogil:
    return round_up(positions, ROW_STEP) // STRIPE


cdef inline size_t group_bytes(size_t entries) noexcept nogil:
    """The last group stops after its last mask."""
    return entries + round_up(entries, GROUP) // GROUP * sizeof(uint32_t)


cdef inline unsigned count_bits(uint64_t bits) noexcept nogil:
    """A popcount. The builtin would be a library call, as this is compiled for baseline x86-64."""
    bits -= bits >> 1 & 0x5555555555555555ULL
    bits = (bits & 0x3333333333333333ULL) + (bits >> 2 & 0x3333333333333333ULL)
    return ((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0fULL) * 0x0101010101010101ULL >> 56


cdef inline const uint8_t *name_of(const Header *header) noexcept nogil:
    return <const uint8_t *>(header + 1)


cdef inline size_t field_of(const Header *header) noexcept nogil:
    cdef const uint8_t *name = name_of(header)
    return name[1] if header.name_length >= PREFIX_BYTES and name[0] == FIELD_MARK else 0


cdef inline uint32_t hash_name(const uint8_t *name, size_t length) noexcept nogil:
    """FNV-1a, mixed by a Fibonacci multiplier because its high bits ignore the last byte."""
    cdef uint64_t state = 0xcbf29ce484222325ULL
    cdef size_t i
    for i in range(length):
        state = (state ^ name[i]) * 0x100000001b3ULL
    return (state * 0x9e3779b97f4a7c15ULL) >> 32


cdef inline size_t bucket_of(uint32_t name_hash, size_t buckets) noexcept nogil:
    return name_hash * buckets >> 32


cdef inline const Header *record_at(const uint8_t *records, size_t offset) noexcept nogil:
    return <const Header *>(records + offset * RECORD_ALIGNMENT)


cdef inline const Header *find_term(const uint8_t *records, const uint32_t *term_table,
                                    size_t buckets, size_t bucket, const char *name,
                                    size_t length) noexcept nogil:
    """Returns the term's record, or NULL. Probes linearly from `bucket`, its `bucket_of`."""
    cdef const Header *header
    while term_table[bucket]:
        header = record_at(records, term_table[bucket])
        if header.name_length == length and memcmp(name_of(header), name, length) == 0:
            return header
        bucket = bucket + 1 if bucket + 1 < buckets else 0
    return NULL


cdef inline const uint8_t *read_codes(const uint8_t *at, size_t positions,
                                      Codes *codes) noexcept nogil:
    """Parses a row or list into `codes`, and returns the address after it."""
    cdef const uint16_t *piece_count = <const uint16_t *>aligned(at, sizeof(uint16_t))
    cdef uint32_t i
    codes[0] = Codes(NULL, NULL, NULL, NULL, piece_count[0], 0)
    if codes.piece_count == 0:
        codes.row = aligned(<const uint8_t *>(piece_count + 1), ROW_ALIGNMENT)
        codes.ranks = <const uint32_t *>(codes.row + row_bytes(positions))
        codes.count = codes.ranks[row_stripes(positions)]
        return <const uint8_t *>(codes.ranks + row_stripes(positions) + 1)
    codes.pieces = <const Piece *>(piece_count + 1)
    codes.items = <const uint16_t *>(codes.pieces + codes.piece_count)
    for i in range(codes.piece_count):
        codes.count += codes.pieces[i].length
    return <const uint8_t *>(codes.items + codes.count)


cdef inline void read_postings(const Header *header, size_t octets, size_t segments,
                               Postings *postings) noexcept nogil:
    cdef const uint8_t *at = name_of(header) + header.name_length
    postings.header, postings.top = header, header.top
    postings.norms, postings.bound_stretch = NULL, 1
    at = read_codes(at, octets, &postings.octets)
    if segments == octets:
        postings.segments = postings.octets
    else:
        at = read_codes(at, segments, &postings.segments)
    postings.weights.groups = <const Group *>at
    postings.weights.weights = at + group_bytes(postings.octets.count)
    postings.weights.bits = header.bits
