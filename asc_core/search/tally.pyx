"""Counts one field's sets of values over many parts, each of which numbers them in its own way."""

cimport cython
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memset

from asc_core.deadlines cimport check_deadline
from asc_core.ordering cimport select
from asc_core.search.buffer cimport Buffer
from asc_core.storage.postings cimport bucket_of
from asc_core.storage.value_sets cimport ValueSets

from asc_contract.facets import ranked, too_many_values
from asc_contract.limits import MAX_FACET_VALUES

cdef enum:
    FIRST_ROOM = 64
    GROWTH = 4
    VALUES_PER_CLOCK_READING = 1024


@cython.final
cdef class FieldSets:
    """A metadata field's ValueSets in each part that a search covers."""

    def __init__(self, str name, tuple by_part):
        self.name, self.by_part, self.at = name, by_part, PySequence_Fast_ITEMS(by_part)


@cython.final
@cython.no_gc
cdef class Tally:
    """A hash table, with linear probing."""

    def __cinit__(self, FieldSets field):
        self.field = field

    def __dealloc__(self):
        free(self.entries)
        free(self.buckets)

    cdef int append(self, uint32_t part, uint32_t number, uint64_t count) except -1 nogil:
        """For the sets of the first part, which are all distinct. Later ones need `add`."""
        cdef size_t room = max(GROWTH * self.room, <size_t>FIRST_ROOM)
        cdef void *grown
        if self.count == self.room:
            grown = realloc(self.entries, room * sizeof(Tallied))
            if grown == NULL:
                raise MemoryError
            self.entries, self.room = <Tallied *>grown, room
        self.entries[self.count] = Tallied(part, number, count)
        self.count += 1
        return 0

    cdef bint add(self, uint32_t part, uint32_t number, uint64_t count) except -1 nogil:
        """Adds to a set's count, and says whether the set is new."""
        cdef PyObject **sets = self.field.at
        cdef Tallied *entry
        if 2 * self.count >= self.bucket_count:
            self.rehash()
        cdef size_t bucket = bucket_of((<ValueSets>sets[part]).hashes[number], self.bucket_count)
        while self.buckets[bucket]:
            entry = self.entries + self.buckets[bucket] - 1
            if (<ValueSets>sets[part]).equals(number, <ValueSets>sets[entry.part], entry.number):
                entry.count += count
                return False
            bucket = bucket + 1 if bucket + 1 < self.bucket_count else 0
        self.append(part, number, count)
        self.buckets[bucket] = self.count
        return True

    cdef int rehash(self) except -1 nogil:
        cdef size_t i, bucket, size = 2 * max(GROWTH * self.count, <size_t>FIRST_ROOM)
        cdef uint32_t *buckets = <uint32_t *>calloc(size, sizeof(uint32_t))
        cdef const Tallied *entry
        if buckets == NULL:
            raise MemoryError
        for i in range(self.count):
            entry = self.entries + i
            bucket = bucket_of((<ValueSets>self.field.at[entry.part]).hashes[entry.number], size)
            while buckets[bucket]:
                bucket = bucket + 1 if bucket + 1 < size else 0
            buckets[bucket] = i + 1
        free(self.buckets)
        self.buckets, self.bucket_count = buckets, size
        return 0

    cdef void clear(self) noexcept nogil:
        if self.bucket_count:
            memset(self.buckets, 0, self.bucket_count * sizeof(uint32_t))
        self.count = 0

    cdef object facet(self, size, double deadline):
        """Each set must hold one value. Only the values that may be among `size` become objects."""
        if self.count > MAX_FACET_VALUES:
            raise too_many_values(self.field.name)
        cdef uint64_t least = 0 if size is None or size >= self.count else count_at(self, size - 1)
        cdef list pairs = []
        cdef dict long_values = {}
        cdef ValueSets sets
        cdef const Tallied *entry
        cdef size_t i
        for i in range(self.count):
            entry = self.entries + i
            if i % VALUES_PER_CLOCK_READING == 0:
                check_deadline(deadline)
            if entry.count >= least:
                sets = self.field.by_part[entry.part]
                pairs.append((sets.value(entry.number, long_values, deadline), entry.count))
        return ranked(pairs, size)


cdef uint64_t count_at(Tally tally, size_t index) except 0:
    """The count that would be at this index if they were in descending order."""
    cdef Buffer buffer = Buffer()
    cdef uint64_t *keys = <uint64_t *>buffer.reserve(tally.count * sizeof(uint64_t))
    cdef size_t i
    for i in range(tally.count):
        keys[i] = tally.entries[i].count * tally.count + i  # `select` needs distinct keys
    select(keys, tally.count, index)
    return keys[index] // tally.count
