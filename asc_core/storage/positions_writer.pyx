"""Writes the occurrences of posting lists as the blocks that positions.pxd reads."""

cimport cython
from cpython cimport array
from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from asc_core.simd.kernels cimport low_bits
from asc_core.storage.bits cimport Packer, finish_packing, pack, width_of
from asc_core.storage.positions cimport BLOCK, GAP_FIELD, SPAN_BITS

import array

import numpy as np

from asc_contract.errors import InputError


@cython.final
cdef class PositionsWriter:
    cdef array.array starts, blocks

    def __init__(self):
        self.starts, self.blocks = array.array("I"), array.array("B")

    def add(self, lists):
        """Takes the next field's posting lists. Those of a vector have no occurrences."""
        cdef const int64_t[::1] offsets = lists.offsets
        cdef const float[::1] frequencies = lists.weights
        cdef const uint32_t[::1] occurrences = lists.occurrences
        cdef size_t term, done = 0
        for term in range(<size_t>len(lists)):
            if occurrences is None:
                self.starts.append(0)
            else:
                done += self.write_term(&frequencies[offsets[term]],
                                        offsets[term + 1] - offsets[term], &occurrences[done])

    def finish(self):
        self.blocks.frombytes(bytes(sizeof(uint64_t)))
        return {"starts": np.asarray(self.starts), "blocks": np.asarray(self.blocks)}

    cdef size_t write_term(self, const float *frequencies, size_t postings,
                           const uint32_t *occurrences) except? 0:
        """Returns how many occurrences the term has.

        The offsets of its later blocks lie before its first, backwards, so that a reader need not
        know how many there are.
        """
        cdef size_t block, later = (postings - 1) // BLOCK, done = 0
        cdef size_t start = len(self.blocks) + later * sizeof(uint32_t)
        cdef uint32_t offset
        array.resize_smart(self.blocks, start)
        for block in range(later + 1):
            offset = len(self.blocks) - start
            if block:
                memcpy(self.blocks.data.as_uchars + start - block * sizeof(offset), &offset,
                       sizeof(offset))
            done += self.write_block(frequencies + block * BLOCK,
                                     min(postings - block * BLOCK, <size_t>BLOCK),
                                     occurrences + done)
        if <size_t>len(self.blocks) > UINT32_MAX:
            raise InputError("a shard's positions exceed 4 GiB; use more shards")
        self.starts.append(start)
        return done

    cdef size_t write_block(self, const float *frequencies, size_t postings,
                            const uint32_t *occurrences) except? 0:
        cdef size_t posting, i, first = 0, count = 0, size = len(self.blocks)
        cdef uint32_t gaps = 0, spans = 0
        for posting in range(postings):
            first, count = count, count + <size_t>frequencies[posting]
            for i in range(first, count):
                gaps |= gap_at(occurrences, i, first)
                spans |= low_bits(occurrences[i], SPAN_BITS)
        cdef uint8_t gap_bits = width_of(gaps), span_bits = width_of(spans)
        array.resize_smart(self.blocks, size + 2 + count * (gap_bits + span_bits) // 8)
        self.blocks.data.as_uchars[size] = span_bits << GAP_FIELD | gap_bits
        cdef Packer packer = Packer(self.blocks.data.as_uchars + size + 1, 0, 0)
        count = 0
        for posting in range(postings):
            first, count = count, count + <size_t>frequencies[posting]
            for i in range(first, count):
                pack(&packer, gap_at(occurrences, i, first) << span_bits
                     | low_bits(occurrences[i], SPAN_BITS), gap_bits + span_bits)
        array.resize_smart(self.blocks, finish_packing(&packer) - self.blocks.data.as_uchars)
        return count


cdef inline uint32_t gap_at(const uint32_t *occurrences, size_t i, size_t first) noexcept:
    """The distance from the posting's previous occurrence, or from the field's start."""
    return (occurrences[i] >> SPAN_BITS) - (occurrences[i - 1] >> SPAN_BITS if i > first else 0)
