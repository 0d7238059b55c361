"""Turns the metadata of a batch of documents into columns. All the work on each value is here."""

cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING
from libc.stdint cimport uint32_t, uint64_t

from asc_core.storage.column_appender cimport ColumnAppender
from asc_core.storage.keys cimport append_bytes, append_key, head_of
from asc_core.storage.strings cimport String, compare

from collections import namedtuple

import msgspec
import numpy as np

from asc_contract.limits import MAX_FIELD_BYTES, MAX_FILTER_DEPTH
from asc_core.metadata_paths import EVERY_FIELD, is_covered
from asc_core.storage.keys import LIST, SEPARATOR

# `arrays` are those of an attributes file, with each document's row in the batch for its slot.
AttributeBatch = namedtuple("AttributeBatch", ["documents", "arrays"], module=__name__)

cdef enum:
    SKIPPED = -1


cdef struct Entry:  # one value of one document
    uint32_t path  # numbered as first seen, and then by rank
    uint32_t row
    uint64_t head  # of its key
    size_t start  # of its key, in `keys`
    size_t length


def attribute_batch(metadata, unindexed):
    """Takes each document's metadata as a JSON object, and the paths that are not to be indexed."""
    cdef Gatherer gatherer = Gatherer(unindexed)
    if EVERY_FIELD not in unindexed:
        decode = msgspec.json.decode
        for row, text in enumerate(metadata):
            if text != "{}":
                gatherer.add_object(row, decode(text), "", 0)
    return AttributeBatch(len(metadata), gatherer.columns())


@cython.final
cdef class Gatherer:
    cdef frozenset unindexed
    cdef dict numbers  # by path; SKIPPED for one that is not indexed
    cdef list prefixes  # by number: the path and SEPARATOR
    cdef bytearray keys, entries

    def __init__(self, unindexed):
        self.unindexed, self.numbers, self.prefixes = frozenset(unindexed), {}, []
        self.keys, self.entries = bytearray(), bytearray()

    cdef int add_object(self, uint32_t row, dict fields, str parent, int depth) except -1:
        """As in MongoDB, each item of a list is a value of the field too."""
        cdef Py_ssize_t number
        cdef char kind
        for name, value in fields.items():
            path = parent + name if parent else name
            number = self.number_of(path)
            if number == SKIPPED:
                continue
            kind = self.add_value(row, number, path, value, depth)
            if isinstance(value, list) and kind == ord(LIST):
                for item in <list>value:
                    self.add_value(row, number, path, item, depth)
        return 0

    cdef char add_value(self, uint32_t row, uint32_t number, str path, value, int depth) except 0:
        """Returns the value's kind."""
        cdef Entry entry = Entry(number, row, 0, len(self.keys), 0)
        append_key(self.keys, value, 0)
        entry.length = len(self.keys) - entry.start
        entry.head = head_of(key_of(&entry, PyByteArray_AS_STRING(self.keys)))
        append_bytes(self.entries, &entry, sizeof(entry))
        if isinstance(value, dict) and depth < MAX_FILTER_DEPTH:
            self.add_object(row, value, path + ".", depth + 1)
        return kind_of(&entry)

    cdef Py_ssize_t number_of(self, str path) except -2:
        number = self.numbers.get(path)
        if number is None:
            encoded = path.encode()
            if len(encoded) > MAX_FIELD_BYTES or is_covered(path, self.unindexed):
                number = SKIPPED
            else:
                number = len(self.prefixes)
                self.prefixes.append(encoded + SEPARATOR)
            self.numbers[path] = number
        return number

    cdef dict columns(self):
        cdef Entry *entries = <Entry *>PyByteArray_AS_STRING(self.entries)
        cdef size_t i, count = len(self.entries) // sizeof(Entry)
        order = sorted(range(len(self.prefixes)), key=self.prefixes.__getitem__)
        cdef const uint32_t[::1] ranks = np.argsort(order).astype(np.uint32)
        for i in range(count):
            entries[i].path = ranks[entries[i].path]
        spare = bytearray(len(self.entries))
        entries = merge_sort(entries, <Entry *>PyByteArray_AS_STRING(spare), count,
                             PyByteArray_AS_STRING(self.keys))
        return self.laid_out(entries, count, [self.prefixes[number] for number in order])

    cdef dict laid_out(self, const Entry *entries, size_t count, list prefixes):
        cdef const char *keys = PyByteArray_AS_STRING(self.keys)
        cdef const Entry *entry
        cdef bytes name
        cdef size_t i, number = 0
        cdef list names = [prefixes[entries[i].path] + keys[entries[i].start:entries[i].start + 1]
                           for i in range(count) if starts_column(entries, i)]
        cdef ColumnAppender appender = ColumnAppender(len(names), sum(map(len, names)), count,
                                                      len(self.keys), count)
        for i in range(count):
            entry = entries + i
            if starts_column(entries, i):
                name = names[number]
                appender.add_column(String(name, len(name)))
                number += 1
            if i == 0 or is_before(entry - 1, entry, keys):
                appender.add_value(String(keys + entry.start + 1, entry.length - 1))
            elif entry.row == entries[i - 1].row:  # a list repeats the value
                continue
            appender.add_slot(entry.row)
        return appender.finish()


cdef inline String key_of(const Entry *entry, const char *keys) noexcept nogil:
    return String(keys + entry.start, entry.length)


cdef inline char kind_of(const Entry *entry) noexcept nogil:
    return entry.head >> 56


cdef inline bint starts_column(const Entry *entries, size_t i) noexcept nogil:
    return (i == 0 or entries[i].path != entries[i - 1].path
            or kind_of(entries + i) != kind_of(entries + i - 1))


cdef inline bint is_before(const Entry *left, const Entry *right, const char *keys) noexcept nogil:
    if left.path != right.path:
        return left.path < right.path
    if left.head != right.head:
        return left.head < right.head
    return compare(key_of(left, keys), key_of(right, keys)) < 0


cdef Entry *merge_sort(Entry *entries, Entry *spare, size_t count, const char *keys) noexcept nogil:
    """Returns whichever array ends up sorted. Equal entries stay in the order of their rows."""
    cdef size_t left, middle, right, end, at, run = 1
    while run < count:
        end = 0
        while end < count:
            left = end
            right = middle = min(left + run, count)
            end = min(middle + run, count)
            for at in range(left, end):
                if left == middle or (right < end
                                      and is_before(entries + right, entries + left, keys)):
                    spare[at] = entries[right]
                    right += 1
                else:
                    spare[at] = entries[left]
                    left += 1
        entries, spare = spare, entries
        run *= 2
    return entries
