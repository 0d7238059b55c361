"""Writes posting lists as the records that postings.pxd reads."""

cimport cython
from libc.stdint cimport UINT16_MAX, UINT32_MAX, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

from asc_core.ordering cimport bits_float, float_bits
from asc_core.reading.weights cimport TERM_END
from asc_core.simd.kernels cimport FLOAT_BITS, GROUP, SLACK, STRIPE, WINDOW, Group
from asc_core.storage.bits cimport Packer, finish_packing, pack, width_of
from asc_core.storage.postings cimport (
    BUCKETS_PER_TERM, OCTET, RECORD_ALIGNMENT, ROW_ALIGNMENT, TOP_CODE, Header, Piece, aligned,
    bucket_of, count_bits, group_bytes, hash_name, round_up, row_bytes, row_stripes,
)

import mmap
from collections import namedtuple

import numpy as np

from asc_contract.errors import InputError
from asc_core.storage.spill import SpilledBytes

cdef enum:
    # A term in at least one position in 12 is stored as a row. A row is up to three times the
    # size of the list, but faster to add up and to search.
    ROW_DENSITY = 12
    # Generous limits on a record's size: its header and padding, then its codes, masks and weights.
    RECORD_OVERHEAD = 64
    RECORD_BYTES_PER_POSTING = 2 * ROW_DENSITY + 8

Records = namedtuple("Records", ["content", "starts", "hashes"])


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

    cdef uint8_t *write_term(self, uint8_t *at, uint32_t number, size_t name_length,
                             const uint32_t *slots, const float *weights,
                             size_t postings) noexcept nogil:
        """The term's name must be in place already."""
        cdef uint8_t bits = narrowest_bits(weights, postings)
        cdef size_t entries
        self.gather_octets(slots, weights, postings)
        entries = self.count
        (<Header *>at)[0] = Header(number, self.top, name_length, bits)
        at = self.write_codes(at + sizeof(Header) + name_length, self.octets)
        if self.segments != self.octets:
            self.merge_into_segments()
            at = self.write_codes(at, self.segments)
        self.write_groups(<Group *>at, entries)
        return write_weights(at + group_bytes(entries), weights, postings, bits)

    cdef void gather_octets(self, const uint32_t *slots, const float *weights,
                            size_t postings) noexcept nogil:
        """Whether a posting starts a new octet is hard to predict, so nothing branches on it."""
        cdef bint saturates = self.norms is not None
        cdef uint32_t *positions = &self.positions[0]
        cdef float *maxima = &self.maxima[0]
        cdef uint8_t *masks = &self.masks[0]
        cdef uint32_t same, most = 0, top = 0, mask = 0, octet = slots[0] // OCTET
        cdef size_t i, last = 0
        cdef float impact
        for i in range(postings):
            same, octet = -<uint32_t>(slots[i] // OCTET == octet), slots[i] // OCTET
            impact = weights[i] / (weights[i] + self.norms[slots[i]]) if saturates else weights[i]
            most, mask = max(most & same, float_bits(impact)), mask & same | 1 << slots[i] % OCTET
            top = max(top, most)
            last += not same
            positions[last], maxima[last], masks[last] = octet, bits_float(most), mask
        self.count, self.top = last + 1, bits_float(top)

    cdef void merge_into_segments(self) noexcept nogil:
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

    cdef inline uint8_t code(self, size_t i) noexcept nogil:
        """Rounded up, so that code / TOP_CODE * top bounds the maximum."""
        cdef double exact = <double>self.maxima[i] / self.top * <int>TOP_CODE
        return <int>exact + (<int>exact < exact)

    cdef uint8_t *write_codes(self, uint8_t *at, size_t universe) noexcept nogil:
        cdef uint16_t *piece_count = <uint16_t *>aligned(at, sizeof(uint16_t))
        if self.count >= ROW_ALIGNMENT and self.count * ROW_DENSITY >= universe:
            return self.write_row(aligned(<uint8_t *>(piece_count + 1), ROW_ALIGNMENT), universe)
        return self.write_list(piece_count)

    cdef uint8_t *write_row(self, uint8_t *row, size_t universe) noexcept nogil:
        cdef uint32_t *ranks = <uint32_t *>(row + row_bytes(universe))
        cdef size_t i, stripes = row_stripes(universe)
        for i in range(self.count):
            row[self.positions[i] // 2] |= self.code(i) << self.positions[i] % 2 * 4
            ranks[self.positions[i] // STRIPE + 1] += 1
        for i in range(stripes):
            ranks[i + 1] += ranks[i]
        return <uint8_t *>(ranks + stripes + 1)

    cdef uint8_t *write_list(self, uint16_t *piece_count) noexcept nogil:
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

    cdef void write_groups(self, Group *groups, size_t entries) noexcept nogil:
        cdef uint32_t posting = 0
        cdef size_t i
        for i in range(entries):
            if i % GROUP == 0:
                groups[i // GROUP].first_posting = posting
            groups[i // GROUP].masks[i % GROUP] = self.masks[i]
            posting += count_bits(self.masks[i])


cdef uint8_t narrowest_bits(const float *weights, size_t postings) noexcept nogil:
    cdef uint32_t seen = 0
    cdef float weight
    for weight in weights[:postings]:
        if weight > UINT16_MAX or weight != <int>weight:
            return FLOAT_BITS
        seen |= <int>weight
    return width_of(seen)


cdef uint8_t *write_weights(uint8_t *at, const float *weights, size_t postings,
                            uint8_t bits) noexcept nogil:
    cdef Packer packer = Packer(at, 0, 0)
    cdef float weight
    if bits == FLOAT_BITS:
        memcpy(at, weights, postings * sizeof(float))
        return at + postings * sizeof(float)
    for weight in weights[:postings]:
        pack(&packer, <int>weight, bits)
    return finish_packing(&packer)


def write_records(bytes prefix, bytes names, uint32_t first_number, lists, norms, shape):
    """Returns the records of a range of terms, their offsets and their names' hashes.

    `names` are joined, and lack their field's `prefix`. With `norms` (one per slot), the weights
    are term frequencies and the maxima are of BM25 impacts.
    """
    cdef const int64_t[::1] offsets = lists.offsets
    cdef const uint32_t[::1] slots = lists.columns
    cdef const float[::1] weights = lists.weights
    cdef TermWriter writer = TermWriter(shape, norms)
    most = len(names) + RECORD_OVERHEAD * (len(lists) + 1) + RECORD_BYTES_PER_POSTING * len(slots)
    # The system gives real memory only to the pages that are written.
    room = np.frombuffer(mmap.mmap(-1, most, mmap.MAP_PRIVATE), np.uint8)
    cdef uint8_t[::1] records = room
    cdef int64_t[::1] starts = np.empty(len(lists), np.int64)
    cdef uint32_t[::1] hashes = np.empty(len(lists), np.uint32)
    cdef const uint8_t *name = names
    cdef const uint8_t *mark = prefix
    cdef uint8_t *stored
    cdef size_t length, prefix_length = len(prefix)
    cdef size_t size = RECORD_ALIGNMENT  # offset 0 marks an empty bucket
    cdef Py_ssize_t i
    with nogil:
        for i in range(starts.shape[0]):
            stored, length = &records[size + sizeof(Header)], prefix_length
            memcpy(stored, mark, length)
            while name[0] != TERM_END:
                stored[length] = name[0]
                name, length = name + 1, length + 1
            name += 1
            starts[i], hashes[i] = size, hash_name(stored, length)
            size = round_up(writer.write_term(&records[size], first_number + i, length,
                                              &slots[offsets[i]], &weights[offsets[i]],
                                              offsets[i + 1] - offsets[i]) - &records[0],
                            RECORD_ALIGNMENT)
    # The next range then starts on a cache line, as its rows assume.
    return Records(room[:round_up(size, ROW_ALIGNMENT)], np.asarray(starts), np.asarray(hashes))


@cython.final
cdef class PostingsWriter:
    """Joins the ranges' records, and makes the term table: a hash table of their offsets."""

    cdef object records
    cdef list offsets, hashes
    cdef readonly size_t terms

    def __init__(self, spill):
        self.records = SpilledBytes(spill)
        self.offsets, self.hashes = [np.empty(0, np.uint32)], [np.empty(0, np.uint32)]

    def add(self, written):
        offsets = (self.records.size + written.starts) // RECORD_ALIGNMENT
        if offsets.max() > UINT32_MAX:
            raise InputError("a shard's postings exceed 16 GiB; use more shards")
        self.records.append(written.content.data)
        self.offsets.append(offsets.astype(np.uint32))
        self.hashes.append(written.hashes)
        self.terms += len(offsets)

    def finish(self):
        cdef const uint32_t[::1] offsets = np.concatenate(self.offsets)
        cdef const uint32_t[::1] hashes = np.concatenate(self.hashes)
        cdef size_t term, bucket, buckets = BUCKETS_PER_TERM * self.terms + 1
        cdef uint32_t[::1] term_table = np.zeros(buckets, np.uint32)
        for term in range(self.terms):
            bucket = bucket_of(hashes[term], buckets)
            while term_table[bucket]:
                bucket = (bucket + 1) % buckets
            term_table[bucket] = offsets[term]
        self.records.append(bytes(SLACK))
        return {"term_records": self.records, "term_table": np.asarray(term_table)}
