"""Writes posting lists as the records that postings.pxd reads."""

cimport cython
from libc.math cimport ceil
from libc.stdint cimport UINT16_MAX, UINT32_MAX, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy, memset

from asc_core.simd.kernels cimport FLOAT_BITS, GROUP, SLACK, STRIPE, WINDOW, Group
from asc_core.storage.bits cimport Packer, finish_packing, pack, width_of
from asc_core.storage.postings cimport (
    BUCKETS_PER_TERM, OCTET, RECORD_ALIGNMENT, ROW_ALIGNMENT, TOP_CODE, Header, Piece, aligned,
    bucket_of, count_bits, group_bytes, hash_name, round_up, row_bytes, row_stripes,
)

import numpy as np

from asc_contract.errors import InputError

cdef enum:
    # A term in at least one position in 12 is stored as a row. A row is up to three times the
    # size of the list, but faster to add up and to search.
    ROW_DENSITY = 12
    # Generous limits on a record's size: its name and padding, then its codes, masks and weights.
    RECORD_OVERHEAD = 4096
    RECORD_BYTES_PER_POSTING = 2 * ROW_DENSITY + 8


@cython.final
cdef class TermWriter:
    """Writes one term's record at a time into a zeroed buffer."""

    cdef size_t octets, segments, octets_per_segment
    cdef const float[::1] norms
    # The current term: the positions (octets, then segments) that hold it, and its maxima there.
    cdef uint32_t[::1] positions
    cdef float[::1] maxima
    cdef uint8_t[::1] masks
    cdef size_t count
    cdef float top

    def __init__(self, shape, norms):
        self.octets = shape.octets
        self.segments = shape.segments
        self.octets_per_segment = shape.octets_per_segment
        self.norms = norms
        self.positions = np.empty(self.octets, np.uint32)
        self.maxima = np.empty(self.octets, np.float32)
        self.masks = np.empty(self.octets, np.uint8)

    cdef uint8_t *write_term(self, uint8_t *at, uint32_t number, bytes name,
                             const uint32_t[::1] slots, const float[::1] weights) noexcept:
        cdef uint8_t bits = narrowest_bits(weights)
        cdef size_t entries
        self.gather_octets(slots, weights)
        entries = self.count
        (<Header *>at)[0] = Header(number, self.top, len(name), bits)
        memcpy(at + sizeof(Header), <const char *>name, len(name))
        at = self.write_codes(at + sizeof(Header) + len(name), self.octets)
        if self.segments != self.octets:
            self.merge_into_segments()
            at = self.write_codes(at, self.segments)
        self.write_groups(<Group *>at, entries)
        return write_weights(at + group_bytes(entries), weights, bits)

    cdef void gather_octets(self, const uint32_t[::1] slots, const float[::1] weights) noexcept:
        cdef Py_ssize_t i, last = -1
        cdef float impact
        cdef bint saturates = self.norms is not None
        self.top = 0
        for i in range(slots.shape[0]):
            if last < 0 or self.positions[last] != slots[i] // OCTET:
                last += 1
                self.positions[last] = slots[i] // OCTET
                self.maxima[last] = 0
                self.masks[last] = 0
            impact = weights[i] / (weights[i] + self.norms[slots[i]]) if saturates else weights[i]
            self.masks[last] |= 1 << slots[i] % OCTET
            self.maxima[last] = max(self.maxima[last], impact)
            self.top = max(self.top, impact)
        self.count = last + 1

    cdef void merge_into_segments(self) noexcept:
        cdef size_t i, merged = 0
        cdef uint32_t segment
        for i in range(self.count):
            segment = self.positions[i] // self.octets_per_segment
            if merged and self.positions[merged - 1] == segment:
                self.maxima[merged - 1] = max(self.maxima[merged - 1], self.maxima[i])
            else:
                self.positions[merged] = segment
                self.maxima[merged] = self.maxima[i]
                merged += 1
        self.count = merged

    cdef inline uint8_t code(self, size_t i) noexcept:
        """Rounded up, so that code / TOP_CODE * top bounds the maximum."""
        return <uint8_t>ceil(<double>self.maxima[i] / self.top * <int>TOP_CODE)

    cdef uint8_t *write_codes(self, uint8_t *at, size_t universe) noexcept:
        cdef uint16_t *piece_count = <uint16_t *>aligned(at, sizeof(uint16_t))
        if self.count >= ROW_ALIGNMENT and self.count * ROW_DENSITY >= universe:
            return self.write_row(aligned(<uint8_t *>(piece_count + 1), ROW_ALIGNMENT), universe)
        return self.write_list(piece_count)

    cdef uint8_t *write_row(self, uint8_t *row, size_t universe) noexcept:
        cdef uint32_t *ranks = <uint32_t *>(row + row_bytes(universe))
        cdef size_t i, stripes = row_stripes(universe)
        for i in range(self.count):
            row[self.positions[i] // 2] |= self.code(i) << self.positions[i] % 2 * 4
            ranks[self.positions[i] // STRIPE + 1] += 1
        for i in range(stripes):
            ranks[i + 1] += ranks[i]
        return <uint8_t *>(ranks + stripes + 1)

    cdef uint8_t *write_list(self, uint16_t *piece_count) noexcept:
        cdef Piece *piece = <Piece *>(piece_count + 1) - 1
        cdef uint16_t *items
        cdef size_t i
        for i in range(self.count):
            if i == 0 or piece.window != self.positions[i] // WINDOW:
                piece += 1
                piece.window = self.positions[i] // WINDOW
                piece_count[0] += 1
            piece.length += 1
        items = <uint16_t *>(piece + 1)
        for i in range(self.count):
            items[i] = self.positions[i] % WINDOW << 4 | self.code(i)
        return <uint8_t *>(items + self.count)

    cdef void write_groups(self, Group *groups, size_t entries) noexcept:
        cdef uint32_t posting = 0
        cdef size_t i
        for i in range(entries):
            if i % GROUP == 0:
                groups[i // GROUP].first_posting = posting
            groups[i // GROUP].masks[i % GROUP] = self.masks[i]
            posting += count_bits(self.masks[i])


cdef uint8_t narrowest_bits(const float[::1] weights) noexcept:
    cdef uint32_t seen = 0
    cdef Py_ssize_t i
    for i in range(weights.shape[0]):
        if weights[i] > UINT16_MAX or weights[i] != <uint32_t>weights[i]:
            return FLOAT_BITS
        seen |= <uint32_t>weights[i]
    return width_of(seen)


cdef uint8_t *write_weights(uint8_t *at, const float[::1] weights, uint8_t bits) noexcept:
    cdef Packer packer = Packer(at, 0, 0)
    cdef Py_ssize_t i
    if bits == FLOAT_BITS:
        memcpy(at, &weights[0], weights.shape[0] * sizeof(float))
        return at + weights.shape[0] * sizeof(float)
    for i in range(weights.shape[0]):
        pack(&packer, <uint32_t>weights[i], bits)
    return finish_packing(&packer)


@cython.final
cdef class PostingsWriter:
    """Makes the term records, and the term table: a hash table of their offsets."""

    cdef object shape
    cdef bytearray records
    cdef uint32_t[::1] term_table
    cdef size_t count

    def __init__(self, shape, terms):
        self.shape = shape
        self.records = bytearray(RECORD_ALIGNMENT)  # offset 0 marks an empty bucket
        self.term_table = np.zeros(BUCKETS_PER_TERM * terms + 1, np.uint32)

    def add(self, list names, lists, norms):
        """Takes the next field's stored names, sorted, and a row of postings for each.

        With `norms` (one per slot), the weights are term frequencies and the maxima are of BM25
        impacts.
        """
        cdef const int64_t[::1] offsets = lists.offsets
        cdef const uint32_t[::1] slots = lists.columns
        cdef const float[::1] weights = lists.weights
        cdef TermWriter writer = TermWriter(self.shape, norms)
        cdef uint8_t[::1] scratch = np.zeros(
            RECORD_OVERHEAD + RECORD_BYTES_PER_POSTING * np.diff(offsets).max(initial=0), np.uint8)
        cdef uint8_t *start
        cdef size_t i, size
        cdef bytes name
        for i, name in enumerate(names):
            self.enter(name)
            # Rows are aligned by address, so match the record's final offset within a cache line.
            start = aligned(&scratch[0], ROW_ALIGNMENT) + len(self.records) % ROW_ALIGNMENT
            size = writer.write_term(start, self.count, name, slots[offsets[i]:offsets[i + 1]],
                                     weights[offsets[i]:offsets[i + 1]]) - start
            self.records += start[:round_up(size, RECORD_ALIGNMENT)]
            memset(start, 0, size)
            self.count += 1

    def finish(self):
        self.records += bytes(SLACK)
        return {"term_records": np.frombuffer(self.records, np.uint8),
                "term_table": np.asarray(self.term_table)}

    cdef int enter(self, bytes name) except -1:
        """Points the term table at the record that comes next."""
        cdef size_t buckets = self.term_table.shape[0]
        cdef size_t bucket = bucket_of(hash_name(name, len(name)), buckets)
        if len(self.records) // RECORD_ALIGNMENT > UINT32_MAX:
            raise InputError("a shard's postings exceed 16 GiB; use more shards")
        while self.term_table[bucket]:
            bucket = (bucket + 1) % buckets
        self.term_table[bucket] = len(self.records) // RECORD_ALIGNMENT
        return 0
