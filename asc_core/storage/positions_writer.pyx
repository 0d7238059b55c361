"""Writes the occurrences of posting lists as the blocks that positions.pxd reads."""

from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from asc_core.simd.kernels cimport low_bits
from asc_core.storage.bits cimport Packer, finish_packing, pack, width_of
from asc_core.storage.positions cimport BLOCK, GAP_FIELD, SPAN_BITS

from collections import namedtuple

import numpy as np

from asc_contract.errors import InputError
from asc_core.storage.spill import SpilledBytes

Blocks = namedtuple("Blocks", ["content", "starts"])


def write_blocks(lists):
    """Returns the blocks of a range of terms, and where each term's start. A vector has none."""
    cdef const int64_t[::1] offsets = lists.offsets
    cdef const float[::1] frequencies = lists.weights
    cdef int64_t[::1] starts = np.zeros(len(lists), np.int64)
    if lists.occurrences is None:
        return Blocks(None, np.asarray(starts))
    cdef const uint32_t[::1] all_occurrences = lists.occurrences
    cdef const uint32_t *occurrences = &all_occurrences[0]
    # An occurrence takes at most four bytes, and a block two more and an offset.
    blocks = len(lists) + len(frequencies) // BLOCK
    cdef uint8_t[::1] room = np.empty(4 * len(all_occurrences) + 6 * blocks + 8, np.uint8)
    cdef uint8_t *at = &room[0]
    cdef size_t postings
    cdef Py_ssize_t term
    with nogil:
        for term in range(starts.shape[0]):
            postings = offsets[term + 1] - offsets[term]
            at += (postings - 1) // BLOCK * sizeof(uint32_t)
            starts[term] = at - &room[0]
            at = write_term(at, &frequencies[offsets[term]], postings, &occurrences)
    return Blocks(np.asarray(room)[:at - &room[0]], np.asarray(starts))


class PositionsWriter:
    """Joins the ranges' blocks."""

    def __init__(self, spill):
        self._starts, self._blocks = bytearray(), SpilledBytes(spill)

    def add(self, written):
        starts = written.starts
        if written.content is not None:
            starts = starts + self._blocks.size
            self._blocks.append(written.content.data)
        if self._blocks.size > UINT32_MAX:
            raise InputError("a shard's positions exceed 4 GiB; use more shards")
        self._starts += starts.astype(np.uint32).data

    def finish(self):
        self._blocks.append(bytes(sizeof(uint64_t)))
        return {"starts": np.frombuffer(self._starts, np.uint32), "blocks": self._blocks}


cdef uint8_t *write_term(uint8_t *start, const float *frequencies, size_t postings,
                         const uint32_t **occurrences) noexcept nogil:
    """Moves `occurrences` past the term's, and returns the address after its last block.

    The offsets of its later blocks lie before its first, backwards, so that a reader need not know
    how many there are.
    """
    cdef uint8_t *at = start
    cdef uint32_t offset
    cdef size_t block
    for block in range((postings + BLOCK - 1) // BLOCK):
        if block:
            offset = at - start
            memcpy(start - block * sizeof(offset), &offset, sizeof(offset))
        at = write_block(at, frequencies + block * BLOCK,
                         min(postings - block * BLOCK, <size_t>BLOCK), occurrences)
    return at


cdef uint8_t *write_block(uint8_t *at, const float *frequencies, size_t postings,
                          const uint32_t **next_occurrences) noexcept nogil:
    cdef const uint32_t *occurrences = next_occurrences[0]
    cdef size_t posting, i, first = 0, count = 0
    cdef uint32_t gaps = 0, spans = 0
    for posting in range(postings):
        first, count = count, count + <int>frequencies[posting]
        for i in range(first, count):
            gaps |= gap_at(occurrences, i, first)
            spans |= low_bits(occurrences[i], SPAN_BITS)
    cdef uint8_t gap_bits = width_of(gaps), span_bits = width_of(spans)
    cdef Packer packer = Packer(at + 1, 0, 0)
    at[0], count = span_bits << GAP_FIELD | gap_bits, 0
    for posting in range(postings):
        first, count = count, count + <int>frequencies[posting]
        for i in range(first, count):
            pack(&packer, gap_at(occurrences, i, first) << span_bits
                 | low_bits(occurrences[i], SPAN_BITS), gap_bits + span_bits)
    next_occurrences[0] += count
    return finish_packing(&packer)


cdef inline uint32_t gap_at(const uint32_t *occurrences, size_t i, size_t first) noexcept nogil:
    """The distance from the posting's previous occurrence, or from the field's start."""
    return (occurrences[i] >> SPAN_BITS) - (occurrences[i - 1] >> SPAN_BITS if i > first else 0)
