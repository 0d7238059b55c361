"""Validates a part's term records, so that a search can read them without checks."""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from asc_core.simd.kernels cimport (
    FLOAT_BITS, GROUP, SLACK, STRIPE, WINDOW, Group, load64, low_bits, nonzero_codes, row_code,
    weight_at,
)
from asc_core.storage.postings cimport (
    OCTET, PREFIX_BYTES, RECORD_ALIGNMENT, ROW_ALIGNMENT, TOP_CODE, Codes, Header, Piece, Postings,
    bucket_of, count_bits, field_of, find_term, group_bytes, hash_name, name_of, read_postings,
    record_at, round_up, row_bytes, row_stripes,
)

import numpy as np

from asc_contract import limits

cdef float MAX_WEIGHT = limits.MAX_WEIGHT
cdef size_t MAX_NAME_BYTES = limits.MAX_TERM_BYTES + PREFIX_BYTES
# Tolerance for rounding, far below the MARGIN that a search applies to every bound.
cdef double ROUNDING = 1 + 1e-12


@cython.final
cdef class Auditor:
    """Each check raises ValueError at the first fault."""

    cdef const uint8_t[::1] records
    cdef const uint32_t[::1] term_table
    cdef const uint32_t[::1] offsets  # by term number
    cdef size_t octets, segments, fields, at

    def __init__(self, records, term_table, shape, fields):
        self.records, self.term_table, self.fields = records, term_table, fields
        self.offsets = np.sort(term_table[term_table != 0])
        self.octets, self.segments = shape.octets, shape.segments

    def check_structure(self):
        """Verifies that no search can read out of bounds. Returns the number of postings."""
        cdef size_t number, postings = 0
        self.at = 0
        for number in range(<size_t>self.offsets.shape[0]):
            try:
                postings += self.check_record(number)
            except ValueError as error:
                raise ValueError(f"term number {number} {error}") from None
        return postings

    def check_content(self, const uint8_t[::1] live, const uint8_t[::1] occupied, list norms):
        """Verifies names, weights and bounds. `check_structure` must have passed first.

        `norms` are by field. Returns how many live documents hold each term.
        """
        cdef int64_t[::1] counts = np.zeros(self.offsets.shape[0], np.int64)
        cdef CodeList octets = CodeList(self.octets), segments = CodeList(self.segments)
        cdef Postings postings
        cdef size_t number
        cdef bytes name, last = None
        for number in range(<size_t>self.offsets.shape[0]):
            read_postings(record_at(&self.records[0], self.offsets[number]), self.octets,
                          self.segments, &postings)
            name = (<const char *>name_of(postings.header))[:postings.header.name_length]
            try:
                require(last is None or last < name, "is out of order")
                require(self.find(name) == postings.header, "is not in the term table")
                octets.read(&postings.octets)
                segments.read(&postings.segments)
                counts[number] = check_bounds(&postings, octets, segments, live, occupied,
                                              norms[field_of(postings.header)])
            except ValueError as error:
                raise ValueError(f"term {name.decode(errors='replace')!r} {error}") from None
            last = name
        return np.asarray(counts)

    cdef const Header *find(self, bytes name) noexcept:
        cdef size_t buckets = self.term_table.shape[0]
        cdef size_t bucket = bucket_of(hash_name(name, len(name)), buckets)
        return find_term(&self.records[0], &self.term_table[0], buckets, bucket, name, len(name))

    cdef const void *take(self, size_t size, size_t alignment=1) except NULL:
        cdef size_t start = round_up(self.at, alignment)
        self.at = start + size
        require(self.at + SLACK <= <size_t>self.records.shape[0], "runs past the file's end")
        return &self.records[start]

    cdef size_t check_record(self, size_t number) except 0:
        """Returns the record's number of postings."""
        require(<size_t>self.offsets[number] * RECORD_ALIGNMENT >= self.at, "overlaps another")
        self.at = <size_t>self.offsets[number] * RECORD_ALIGNMENT
        cdef const Header *header = <const Header *>self.take(sizeof(Header))
        require(header.number == number, "has the wrong number in its header")
        require(header.name_length <= MAX_NAME_BYTES, "has too long a name")
        require(1 <= header.bits <= 16 or header.bits == FLOAT_BITS, "has no known weight width")
        require(0 < header.top <= MAX_WEIGHT, "has no valid maximum")
        self.take(header.name_length)
        require(field_of(header) < self.fields, "is in no field of the index")
        cdef size_t entries = self.check_codes(self.octets)
        if self.segments != self.octets:
            self.check_codes(self.segments)
        cdef size_t postings = count_postings(<const Group *>self.take(group_bytes(entries)),
                                              entries)
        self.take((postings * header.bits + 7) // 8)
        return postings

    cdef size_t check_codes(self, size_t universe) except 0:
        """Returns how many positions hold the term."""
        cdef size_t pieces = (<const uint16_t *>self.take(sizeof(uint16_t), sizeof(uint16_t)))[0]
        cdef size_t count
        count = self.check_list(universe, pieces) if pieces else self.check_row(universe)
        require(count, "has no postings")
        return count

    cdef size_t check_row(self, size_t universe) except? 0:
        cdef size_t i, count = 0, stripes = row_stripes(universe)
        cdef const uint8_t *row = <const uint8_t *>self.take(row_bytes(universe), ROW_ALIGNMENT)
        cdef const uint32_t *ranks = <const uint32_t *>self.take((stripes + 1) * sizeof(uint32_t))
        cdef const uint8_t *stripe
        for i in range(stripes):
            require(ranks[i] == count, "has a row with a wrong rank")
            stripe = row + i * (STRIPE // 2)
            count += count_bits(nonzero_codes(stripe) | nonzero_codes(stripe + 8) << 1
                                | nonzero_codes(stripe + 16) << 2 | nonzero_codes(stripe + 24) << 3)
        require(ranks[stripes] == count, "has a row with a wrong total")
        for i in range(universe, stripes * STRIPE):
            require(not row_code(row, i), "has a code out of range")
        return count

    cdef size_t check_list(self, size_t universe, size_t piece_count) except? 0:
        cdef const Piece *pieces = <const Piece *>self.take(piece_count * sizeof(Piece))
        cdef const uint16_t *items
        cdef size_t piece, i, length, count = 0
        cdef uint16_t faults
        for piece in range(piece_count):
            length = pieces[piece].length
            require(length, "has an empty piece")
            require(piece == 0 or pieces[piece - 1].window < pieces[piece].window,
                    "has pieces out of order")
            items, faults = <const uint16_t *>self.take(length * sizeof(uint16_t)), 0
            for i in range(1, length):
                faults |= items[i] >> 4 <= items[i - 1] >> 4
            require(not faults, "has codes out of order")
            require(<size_t>pieces[piece].window * WINDOW + (items[length - 1] >> 4) < universe,
                    "has a code out of range")
            count += length
        return count


cdef size_t count_postings(const Group *groups, size_t entries) except 0:
    cdef size_t group, postings = 0
    cdef uint64_t masks, ones
    for group in range(round_up(entries, GROUP) // GROUP):
        require(groups[group].first_posting == postings, "has a wrong posting offset")
        masks, ones = load64(groups[group].masks), 0x0101010101010101ULL
        if (group + 1) * GROUP > entries:
            masks, ones = low_bits(masks, entries % GROUP * 8), low_bits(ones, entries % GROUP * 8)
        # Taking 1 from each byte borrows its top bit only if some byte is 0.
        require((masks - ones) & ~masks & ones << 7 == 0, "has an empty entry")
        postings += count_bits(masks)
    return postings


@cython.final
cdef class CodeList:
    """The positions that hold a term, with their codes, from a row or a list."""

    cdef uint32_t[::1] positions
    cdef uint8_t[::1] codes
    cdef size_t count, universe

    def __init__(self, universe):
        self.universe = universe
        self.positions, self.codes = np.empty(universe, np.uint32), np.empty(universe, np.uint8)

    cdef void read(self, const Codes *codes) noexcept:
        cdef size_t position, piece, _
        cdef uint16_t item
        self.count = 0
        for position in range(self.universe if codes.row != NULL else 0):
            if row_code(codes.row, position):
                self.add(position, row_code(codes.row, position))
        for piece in range(codes.piece_count):
            for _ in range(codes.pieces[piece].length):
                item = codes.items[self.count]
                self.add(codes.pieces[piece].window * WINDOW + (item >> 4), item & TOP_CODE)

    cdef inline void add(self, size_t position, uint8_t code) noexcept:
        self.positions[self.count], self.codes[self.count] = position, code
        self.count += 1


cdef size_t check_bounds(const Postings *postings, CodeList octets, CodeList segments,
                         const uint8_t[::1] live, const uint8_t[::1] occupied,
                         const float[::1] norms) except? 0:
    cdef size_t entry, lane, slot, octet, segment = 0, posting = 0, live_count = 0
    cdef size_t octets_per_segment = octets.universe // segments.universe
    cdef double step = ROUNDING * postings.top / <int>TOP_CODE
    cdef float impact
    for entry in range(octets.count):
        octet = octets.positions[entry]
        while (segment + 1 < segments.count
               and segments.positions[segment] < octet // octets_per_segment):
            segment += 1
        require(segments.positions[segment] == octet // octets_per_segment,
                "has a posting in a segment that has no bound")
        for lane in range(<size_t>OCTET):
            if postings.weights.groups[entry // GROUP].masks[entry % GROUP] >> lane & 1:
                slot, impact = octet * OCTET + lane, weight_at(&postings.weights, posting)
                require(occupied[slot] and 0 < impact <= MAX_WEIGHT,
                        "has a posting with no document or no valid weight")
                if norms is not None:
                    impact /= impact + norms[slot]
                require(impact <= step * octets.codes[entry]
                        and octets.codes[entry] <= segments.codes[segment],
                        "has a posting above its bound")
                posting += 1
                live_count += live[slot]
    return live_count


cdef inline int require(bint holds, const char *otherwise) except -1:
    if not holds:
        raise ValueError(otherwise.decode())
    return 0
