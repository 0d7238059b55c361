cimport cython
from libc.stdint cimport uint32_t

from asc_core.storage.column_layout cimport Column, Layout
from asc_core.storage.strings cimport String


cdef enum:
    NO_VALUES = 0  # the set of a document that lacks the field
    COUNTED_KINDS = 4  # booleans, numbers, strings and times


cdef struct Link:
    # A set that is not empty: its last value, and the set of its other values.
    uint32_t value
    uint32_t rest


cdef struct Key:
    char kind
    String value


@cython.final
cdef class ValueSets:
    # Values are numbered from 1, in the order of their keys. Set v, up to `values`, holds value v
    # alone. The sets after those hold several values.
    cdef size_t values, count
    cdef const Link *links  # of the sets with several values
    cdef const uint32_t *hashes  # by set; equal sets have equal hashes in all parts
    cdef const uint32_t *by_slot
    # For collapsing, once `rank_sets` has run.
    cdef const uint32_t *by_rank
    cdef size_t most_groups  # the sets, and the documents that stand alone

    cdef Layout layout
    cdef const Column *columns[COUNTED_KINDS]
    cdef size_t column_count
    cdef object path, slots, ranks, fields, documents
    cdef list owners

    cdef void assign(self, uint32_t *by_slot, Link *links, uint32_t *children) noexcept nogil
    cdef void hash_sets(self, uint32_t *hashes) noexcept nogil
    cdef int rank_sets(self) except -1
    cdef const Column *column_of(self, uint32_t *value) noexcept nogil
    cdef Key key(self, uint32_t value) noexcept nogil
    cdef bint equals(self, uint32_t ours, ValueSets other, uint32_t theirs) noexcept nogil
    cdef bytes name(self, uint32_t number)
    cdef object value(self, uint32_t value, dict long_values, double deadline)

    cdef inline Link link(self, uint32_t number) noexcept nogil:
        if number <= self.values:
            return Link(number, NO_VALUES)
        return self.links[number - self.values - 1]
