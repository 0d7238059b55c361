"""Turns ranges of sorted keys into a bitmap of the slots that have those keys."""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t

from asc_core.storage.postings cimport OCTET
from asc_core.storage.strings cimport Strings

import numpy as np

cdef enum:
    # A block of `slots` has one entry per 8 octets of the part. Smaller blocks would save little
    # time, and a field's cached bitmaps can already take 16 bytes per entry.
    OCTETS_PER_ENTRY = 8


@cython.final
cdef class Column:
    """Key i has slots[offsets[i]:offsets[i + 1]] or, with no offsets, slots[i].

    `slots` is cut into blocks. Aligned runs of 2**n blocks get cached bitmaps, for long ranges.
    """

    cdef Strings keys
    cdef const int64_t[::1] offsets
    cdef const uint32_t[::1] slots
    cdef dict runs

    def __init__(self, keys, offsets, slots):
        self.keys, self.offsets, self.slots, self.runs = keys, offsets, slots, {}

    def mark(self, bytes prefix, list ranges, uint8_t[::1] bitmap):
        cdef size_t start, end, done = 0
        for first, last in sorted(ranges):
            start, end = max(done, self.entry_of(prefix + first)), self.entry_of(prefix + last)
            if start < end:
                self.mark_entries(start, end, bitmap)
                done = end

    cdef size_t entry_of(self, bytes key) noexcept:
        cdef size_t rank = self.keys.rank_of(key)
        return rank if self.offsets is None else self.offsets[rank]

    cdef int mark_entries(self, size_t start, size_t end, uint8_t[::1] bitmap) except -1:
        cdef size_t size, block = 1 + bitmap.shape[0] // OCTETS_PER_ENTRY
        cdef size_t first = (start + block - 1) // block, last = end // block
        if first >= last:
            self.scatter(start, end, bitmap)
            return 0
        self.scatter(start, first * block, bitmap)
        self.scatter(last * block, end, bitmap)
        while first < last:
            size = 1
            while first % (2 * size) == 0 and first + 2 * size <= last:
                size *= 2
            if (first, size) not in self.runs:
                run = np.zeros(bitmap.shape[0], np.uint8)
                self.scatter(first * block, (first + size) * block, run)
                self.runs[first, size] = run
            unite(bitmap, self.runs[first, size])
            first += size
        return 0

    cdef void scatter(self, size_t start, size_t end, uint8_t[::1] bitmap) noexcept:
        cdef uint8_t *masks = &bitmap[0]
        cdef const uint32_t *slots = &self.slots[0]
        cdef uint32_t slot
        for slot in slots[start:end]:
            masks[slot // OCTET] |= 1 << slot % OCTET


cdef void unite(uint8_t[::1] bitmap, const uint8_t[::1] other) noexcept:
    cdef uint8_t *masks = &bitmap[0]
    cdef const uint8_t *others = &other[0]
    cdef Py_ssize_t i, size = bitmap.shape[0]
    for i in range(size):
        masks[i] |= others[i]
