"""Which values each document of a part has in one metadata field, for facets and collapsing.

Columns list the documents of each value. This turns them round, and gives each document one number
for its whole set of values. So a field of lists is counted in the same loop as any other.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport UINT32_MAX, uint8_t
from libc.string cimport memcpy

from asc_core.storage.attributes cimport Attributes
from asc_core.storage.column_layout cimport address_of, column_name, value_at, value_count
from asc_core.storage.keys cimport value_of
from asc_core.storage.postings cimport hash_name
from asc_core.storage.strings cimport compare

import msgspec
import numpy as np

from asc_contract.errors import CorruptIndexError, OptionError
from asc_contract.limits import MAX_ORDERED_BYTES
from asc_core.metadata_paths import values_at
from asc_core.storage.fields import read_keys
from asc_core.storage.keys import SCALAR_KINDS, SEPARATOR, value_key


@cython.final
cdef class ValueSets:
    def __init__(self, part, str path):
        cdef Attributes attributes = part.attributes
        cdef const Column *column
        cdef size_t entries = 0
        self.ranks, self.fields = part.arrays["ranks"], part.fields
        self.path, self.documents = path, part.entry.documents
        for kind in SCALAR_KINDS if attributes else ():
            self.layout = attributes.layout
            column = attributes.find(path.encode() + SEPARATOR + kind)
            if column != NULL:
                self.columns[self.column_count] = column
                self.column_count += 1
                self.values += value_count(column)
                entries += self.layout.offsets[column[1].value] - self.layout.offsets[column.value]
        if self.values + entries >= UINT32_MAX:
            raise OptionError(f"the field {path!r} has too many values to count or collapse")

        # There is room for every entry to make a set. The pages that stay unused cost nothing.
        self.slots = np.zeros(part.shape.slots, np.uint32)
        links = np.zeros((entries, 2), np.uint32)
        children = np.zeros(1 + self.values + entries, np.uint32)
        cdef void *by_slot = address_of(self.slots)
        cdef void *link_room = address_of(links)
        cdef void *child_room = address_of(children)
        with nogil:
            self.assign(<uint32_t *>by_slot, <Link *>link_room, <uint32_t *>child_room)
        links, hashes = links[:self.count - self.values - 1].copy(), np.zeros(self.count, np.uint32)
        self.owners = [attributes, links, hashes]
        self.by_slot, self.links = <uint32_t *>by_slot, <Link *>address_of(links)
        self.hashes = <uint32_t *>address_of(hashes)
        with nogil:
            self.hash_sets(<uint32_t *>self.hashes)

    cdef void assign(self, uint32_t *by_slot, Link *links, uint32_t *children) noexcept nogil:
        """Takes the values in order, and moves each value's documents on to a set that adds it.

        A set's child is the latest set that was made from it. All the documents that share a set
        and get the same value find that child, so equal sets have one number.
        """
        cdef uint32_t slot, rest, child, value = 0, first_link = self.values + 1
        cdef const uint32_t *offsets = self.layout.offsets
        cdef size_t i, at
        self.count = first_link
        for i in range(self.column_count):
            for at in range(self.columns[i].value, self.columns[i][1].value):
                value += 1
                for slot in self.layout.slots[offsets[at]:offsets[at + 1]]:
                    rest = by_slot[slot]
                    if rest == NO_VALUES:
                        by_slot[slot] = value
                        continue
                    child = children[rest]
                    if not child or links[child - first_link].value != value:
                        children[rest] = child = self.count
                        links[child - first_link] = Link(value, rest)
                        self.count += 1
                    by_slot[slot] = child

    cdef void hash_sets(self, uint32_t *hashes) noexcept nogil:
        cdef uint32_t number
        cdef Key key
        cdef Link link
        for number in range(1, self.values + 1):
            key = self.key(number)
            hashes[number] = hash_name(<const uint8_t *>key.value.text, key.value.length) + key.kind
        for number in range(self.values + 1, self.count):
            link = self.link(number)
            hashes[number] = hashes[link.rest] * 0x9e3779b1U + hashes[link.value]

    cdef int rank_sets(self) except -1:
        """The collector knows a hit by its rank, and not by its slot."""
        if self.by_rank == NULL:
            by_rank, holders = np.zeros(self.documents, np.uint32), np.flatnonzero(self.slots)
            by_rank[self.ranks[holders]] = self.slots[holders]
            self.owners.append(by_rank)
            self.most_groups = self.count - 1 + self.documents - np.count_nonzero(by_rank)
            self.by_rank = <uint32_t *>address_of(by_rank)
        return 0

    cdef const Column *column_of(self, uint32_t *value) noexcept nogil:
        """Also turns the value's number into its ordinal in that column."""
        cdef size_t i = 0
        value[0] -= 1
        while value[0] >= value_count(self.columns[i]):
            value[0] -= value_count(self.columns[i])
            i += 1
        return self.columns[i]

    cdef Key key(self, uint32_t value) noexcept nogil:
        cdef const Column *column = self.column_of(&value)
        cdef String name = column_name(&self.layout, column)
        cdef Key key
        key.kind, key.value = name.text[name.length - 1], value_at(&self.layout, column, value)
        return key

    cdef bint equals(self, uint32_t ours, ValueSets other, uint32_t theirs) noexcept nogil:
        """Whether a set of this part holds the same values as a set of another part."""
        cdef Key left, right
        if other is self:
            return ours == theirs
        if self.hashes[ours] != other.hashes[theirs]:
            return False
        while ours != NO_VALUES and theirs != NO_VALUES:
            left, right = self.key(self.link(ours).value), other.key(other.link(theirs).value)
            if left.kind != right.kind or compare(left.value, right.value):
                return False
            ours, theirs = self.link(ours).rest, other.link(theirs).rest
        return ours == theirs

    cdef bytes name(self, uint32_t number):
        """Bytes that stand for the set in every shard: each key's kind, length and value."""
        cdef size_t size = 0
        cdef uint32_t rest = number
        while rest != NO_VALUES:
            size += 2 + self.key(self.link(rest).value).value.length
            rest = self.link(rest).rest
        cdef bytes name = PyBytes_FromStringAndSize(NULL, size)
        cdef char *at = PyBytes_AS_STRING(name)
        cdef Key key
        while number != NO_VALUES:
            key, number = self.key(self.link(number).value), self.link(number).rest
            at[0], at[1] = key.kind, key.value.length
            memcpy(at + 2, key.value.text, key.value.length)
            at += 2 + key.value.length
        return name

    cdef object value(self, uint32_t value, dict long_values, double deadline):
        """A key has only the start and a hash of a long value, so that is read from a document.

        The document's other long values go into `long_values`, by key, so that it is read once.
        """
        cdef Key key = self.key(value)
        decoded = value_of(key.kind, key.value)
        if decoded is not None:
            return decoded
        wanted = bytes([key.kind]) + key.value.text[:key.value.length]
        cdef const Column *column = self.column_of(&value)
        if wanted not in long_values:
            rank = self.ranks.item(self.layout.slots[self.layout.offsets[column.value + value]])
            stored = read_keys([self.fields], [rank], ("metadata",), deadline).as_lists(0, 1)
            add_long_values(msgspec.json.decode(stored["metadata"][0]), self.path, long_values)
        if wanted not in long_values:
            raise CorruptIndexError("a document lacks a value of its part's metadata columns")
        return long_values[wanted]


cdef int add_long_values(dict metadata, str path, dict by_key) except -1:
    for value in values_at(metadata, path):
        key = value_key(value)
        if len(key) > MAX_ORDERED_BYTES:
            by_key[key] = value
    return 0
