"""Turns ranges of sorted keys into a bitmap of the slots that have those keys."""

cimport cython

from asc_core.storage.postings cimport OCTET
from asc_core.storage.strings cimport Strings

import numpy as np

cdef enum:
    # A block of `slots` has one entry per 8 octets of the part. Smaller blocks would save little
    # time, and a field's cached bitmaps can already take 16 bytes per entry.
    OCTETS_PER_ENTRY = 8


cdef class SortedSlots:
    """Slots in the order of their keys. A subclass holds the keys.

    `slots` is cut into blocks. Aligned runs of 2**n blocks get cached bitmaps, for long ranges.
    """

    def __init__(self, slots):
        self.slots, self.runs = slots, {}

    def mark(self, bytes prefix, list ranges, uint8_t[::1] bitmap):
        """`prefix` says whose keys they are: a field's path and SEPARATOR, or nothing for ids."""
        cdef size_t start, end, done = 0
        for first, last in sorted(ranges):
            start, end = self.entries_before(prefix, first), self.entries_before(prefix, last)
            if max(done, start) < end:
                self.mark_entries(max(done, start), end, bitmap)
                done = end

    cdef Py_ssize_t entries_before(self, bytes prefix, bytes key) except -1:
        raise NotImplementedError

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


@cython.final
cdef class IdColumn(SortedSlots):
    cdef Strings ids

    def __init__(self, ids, slots_by_rank):
        super().__init__(slots_by_rank)
        self.ids = ids

    cdef Py_ssize_t entries_before(self, bytes prefix, bytes key) except -1:
        return self.ids.rank_of(key)


cdef void unite(uint8_t[::1] bitmap, const uint8_t[::1] other) noexcept:
    cdef uint8_t *masks = &bitmap[0]
    cdef const uint8_t *others = &other[0]
    cdef Py_ssize_t i, size = bitmap.shape[0]
    for i in range(size):
        masks[i] |= others[i]
