"""Gives each distinct byte string a number, in order of first appearance.

A build looks up every token of the corpus. A dict would need an object for each, and take its cache
misses one by one. This hash table reads the tokens in place and prefetches for a batch of them.
"""

cimport cython
from libc.stdint cimport UINT32_MAX
from libc.stdlib cimport qsort
from libc.string cimport memcmp, memcpy

from asc_core.byte_search cimport WORD, bytes_equal, every_byte, first_bytes, first_marked, mixed
from asc_core.reading.weights cimport TERM_END
from asc_core.simd.kernels cimport load64, prefetch
from asc_core.storage.keys cimport head_of
from asc_core.storage.postings cimport bucket_of
from asc_core.storage.strings cimport String, compare

import array

import numpy as np

from asc_contract.errors import InputError

cdef enum:
    AT_ONCE = 64  # names per batch


cdef struct Sortable:
    uint64_t head  # the name's first bytes, which settle most comparisons without a cache miss
    const uint32_t *entry


@cython.final
cdef class Interner:
    def __init__(self):
        self.buckets = np.zeros(4 * AT_ONCE, np.uint64)
        self.entries, self.offsets = array.array("I", [0]), array.array("I")

    def __len__(self):
        return self.count

    def numbers(self, bytes joined):
        """Takes names as `join_terms` gives them."""
        cdef array.array numbers = array.array("I")
        self.add_all(joined, TERM_END, numbers)
        return np.asarray(numbers)

    def joined(self, const uint32_t[::1] numbers):
        """The names with these numbers, as `join_terms` gives them."""
        cdef array.array joined = array.array("B")
        cdef const uint32_t *entry
        cdef Py_ssize_t i
        for i in range(numbers.shape[0]):
            entry = self.entry(numbers[i])
            array.extend_buffer(joined, <char *>(entry + 2), entry[1])
            array.resize_smart(joined, len(joined) + 1)
            joined.data.as_uchars[len(joined) - 1] = TERM_END
        return joined.tobytes()

    def in_order(self):
        """The numbers, in the order of their names' bytes."""
        cdef uint64_t[::1] room = np.empty(2 * self.count + 1, np.uint64)
        cdef uint32_t[::1] numbers = np.empty(self.count, np.uint32)
        cdef Sortable *names = <Sortable *>&room[0]
        cdef size_t i
        with nogil:
            for i in range(self.count):
                names[i] = Sortable(head_of(text_of(self.entry(i))), self.entry(i))
            qsort(names, self.count, sizeof(Sortable), by_bytes)
            for i in range(self.count):
                numbers[i] = names[i].entry[0]
        return np.asarray(numbers)

    cdef Py_ssize_t add_all(self, bytes pieces, uint8_t terminator, array.array numbers) except -1:
        """Splits `pieces` at `terminator` and appends each one's number. Returns how many."""
        cdef const uint8_t *start = pieces
        cdef const uint8_t *end = start + len(pieces)
        cdef Py_ssize_t count, total = 0
        cdef Name names[AT_ONCE]
        while start < end:
            count = 0
            while start < end and count < AT_ONCE:
                names[count] = name_at(start, end, terminator)
                start += names[count].length + 1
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
                    and load64(entry + 2) == name.head
                    and (name.length <= WORD or memcmp(entry + 2, name.start, name.length) == 0)):
                return entry[0]
            bucket = (bucket + 1) & (len(self.buckets) - 1)
        offset = len(self.entries)
        if offset > UINT32_MAX:
            raise InputError("a shard's vocabulary exceeds 16 GiB; use more shards")
        array.resize_smart(self.entries, offset + 2 + (max(name.length, <size_t>WORD) + 3) // 4)
        entry = self.entries.data.as_uints + offset
        entry[0], entry[1] = self.count, name.length
        memcpy(entry + 2, &name.head, WORD)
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
        return (<const char *>(self.entry(number) + 2))[:self.entry(number)[1]]

    cdef const uint32_t *entry(self, size_t number) noexcept nogil:
        return self.entries.data.as_uints + self.offsets.data.as_uints[number]


cdef inline Name name_at(const uint8_t *start, const uint8_t *end,
                         uint8_t terminator) noexcept nogil:
    cdef uint64_t word, marks = 0, head = 0, hash_ = 0
    cdef size_t length = 0
    while not marks:
        if end - start - length >= WORD:
            word = load64(start + length)
        else:
            word = every_byte(terminator)
            memcpy(&word, start + length, end - start - length)
        marks = bytes_equal(word, terminator)
        word = first_bytes(word, first_marked(marks)) if marks else word
        head, hash_ = head if length else word, mixed(hash_, word)
        length += first_marked(marks) if marks else <size_t>WORD
    return Name(start, length, head, hash_ >> 32)


cdef inline String text_of(const uint32_t *entry) noexcept nogil:
    return String(<const char *>(entry + 2), entry[1])


cdef int by_bytes(const void *left, const void *right) noexcept nogil:
    cdef Sortable first = (<const Sortable *>left)[0], second = (<const Sortable *>right)[0]
    if first.head != second.head:
        return -1 if first.head < second.head else 1
    return compare(text_of(first.entry), text_of(second.entry))
