"""Gives each distinct byte string a number, in order of first appearance.

A build looks up every token of the corpus. A dict would need an object for each, and take its cache
misses one by one. This hash table reads the tokens in place and prefetches for a batch of them.
"""

cimport cython
from libc.stdint cimport UINT32_MAX
from libc.string cimport memcmp, memcpy

from asc_core.simd.kernels cimport prefetch
from asc_core.storage.postings cimport bucket_of, hash_name

import array

import numpy as np

from asc_contract.errors import InputError

cdef enum:
    AT_ONCE = 64  # names per batch


@cython.final
cdef class Interner:
    def __init__(self):
        self.buckets = np.zeros(4 * AT_ONCE, np.uint64)
        self.entries, self.offsets = array.array("I", [0]), array.array("I")

    cdef Py_ssize_t add_all(self, bytes pieces, uint8_t terminator, array.array numbers) except -1:
        """Splits `pieces` at `terminator` and appends each one's number. Returns how many."""
        cdef const uint8_t *start = pieces
        cdef const uint8_t *end = start + len(pieces)
        cdef Py_ssize_t count, total = 0
        cdef Name names[AT_ONCE]
        cdef size_t length
        while start < end:
            count = 0
            while start < end and count < AT_ONCE:
                length = 0
                while start + length < end and start[length] != terminator:
                    length += 1
                names[count] = Name(start, length, hash_name(start, length))
                start += length + 1
                count += 1
            array.resize_smart(numbers, len(numbers) + count)
            self.add_batch(names, count, numbers.data.as_uints + len(numbers) - count)
            total += count
        return total

    cdef int add_batch(self, const Name *names, size_t count, uint32_t *numbers) except -1:
        cdef size_t i
        if 2 * (self.count + count) > <size_t>len(self.buckets):
            self.grow()
        for i in range(count):
            prefetch(&self.buckets[bucket_of(names[i].hash, len(self.buckets))])
        for i in range(count):
            prefetch(self.entries.data.as_uints
                     + <uint32_t>self.buckets[bucket_of(names[i].hash, len(self.buckets))])
        for i in range(count):
            numbers[i] = self.add(names + i)
        return 0

    cdef uint32_t add(self, const Name *name) except? 0:
        cdef size_t offset, bucket = bucket_of(name.hash, len(self.buckets))
        cdef uint32_t *entry
        while self.buckets[bucket]:
            entry = self.entries.data.as_uints + <uint32_t>self.buckets[bucket]
            if (self.buckets[bucket] >> 32 == name.hash and entry[1] == name.length
                    and memcmp(entry + 2, name.start, name.length) == 0):
                return entry[0]
            bucket = (bucket + 1) & (len(self.buckets) - 1)
        offset = len(self.entries)
        if offset > UINT32_MAX:
            raise InputError("a shard's vocabulary exceeds 16 GiB; use more shards")
        array.resize_smart(self.entries, offset + 2 + (name.length + 3) // 4)
        entry = self.entries.data.as_uints + offset
        entry[0], entry[1] = self.count, name.length
        memcpy(entry + 2, name.start, name.length)
        self.buckets[bucket] = <uint64_t>name.hash << 32 | offset
        self.offsets.append(offset)
        self.count += 1
        return entry[0]

    cdef int grow(self) except -1:
        cdef uint64_t[::1] old = self.buckets
        cdef size_t i, bucket, size = 2 * len(old)
        self.buckets = np.zeros(size, np.uint64)
        for i in range(size // 2):
            if old[i]:
                bucket = bucket_of(old[i] >> 32, size)
                while self.buckets[bucket]:
                    bucket = (bucket + 1) & (size - 1)
                self.buckets[bucket] = old[i]
        return 0

    cdef bytes name(self, size_t number):
        cdef const uint32_t *entry = self.entries.data.as_uints + self.offsets.data.as_uints[number]
        return (<const char *>(entry + 2))[:entry[1]]
