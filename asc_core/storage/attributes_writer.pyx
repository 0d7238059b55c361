"""Merges the columns of a part's batches into its attributes file."""

cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING
from libc.stdint cimport uint32_t, uint64_t

from asc_core.ordering cimport sort
from asc_core.storage.column_appender cimport ColumnAppender
from asc_core.storage.column_layout cimport (
    COLUMN_WORDS,
    Column,
    Layout,
    column_name,
    layout_of,
    value_at,
    value_count,
)
from asc_core.storage.keys cimport head_of
from asc_core.storage.strings cimport String, compare

import numpy as np


cdef struct Cursor:  # a place in one batch
    Layout layout
    size_t first_row
    const Column *column
    size_t ordinal


cdef struct Item:  # a cursor, with the name or the value that it is at
    uint64_t head
    String string
    Cursor *cursor


cdef struct Heap:  # the item with the least string is first
    Item *items
    size_t count


@cython.final
cdef class AttributesWriter:
    """The file depends only on the documents and their slots, not on where batches were cut."""

    cdef list batches  # each one's first row, and its arrays
    cdef Py_ssize_t rows

    def __init__(self):
        self.batches = []

    def add(self, batch):
        """Takes the result of `attribute_batch` for the next documents."""
        if len(batch.arrays["slots"]):
            self.batches.append((self.rows, batch.arrays))
        self.rows += batch.documents

    def finish(self, slots_by_row):
        """Returns None if no document has a value. Releases the GIL, and then the batches."""
        if len(slots_by_row) != self.rows:
            raise ValueError(f"there are {len(slots_by_row)} slots for {self.rows} documents")
        batches, self.batches = self.batches, []
        return Merger(batches, slots_by_row).merged() if batches else None


@cython.final
cdef class Merger:
    """One heap orders the batches by their next column, and another a column's by next value."""

    cdef list owners
    cdef Heap names, values
    cdef ColumnAppender appender
    cdef const uint32_t[::1] slots_by_row
    cdef uint64_t[::1] gathered  # the slots of one value

    def __init__(self, list batches, slots_by_row):
        self.owners, self.slots_by_row = [batches], slots_by_row
        self.gathered = np.empty(len(slots_by_row), np.uint64)
        self.names.items = <Item *>self.allocate(len(batches) * sizeof(Item))
        self.values.items = <Item *>self.allocate(len(batches) * sizeof(Item))
        cdef Cursor *cursor = <Cursor *>self.allocate(len(batches) * sizeof(Cursor))
        for first_row, arrays in batches:
            cursor.layout, cursor.first_row = layout_of(arrays), first_row
            cursor.column = cursor.layout.columns
            push(&self.names, cursor, column_name(&cursor.layout, cursor.column))
            cursor += 1
        sizes = {name: sum([len(each[name]) for _, each in batches]) for name in arrays}
        self.appender = ColumnAppender(sizes["columns"] // COLUMN_WORDS, sizes["names"],
                                       sizes["offsets"], sizes["values"], sizes["slots"])

    cdef char *allocate(self, size_t size) except NULL:
        self.owners.append(bytearray(size))
        return PyByteArray_AS_STRING(self.owners[len(self.owners) - 1])

    cdef dict merged(self):
        with nogil:
            while self.names.count:
                self.merge_column()
        return self.appender.finish()

    cdef void merge_column(self) noexcept nogil:
        cdef Item least = self.names.items[0]
        cdef Cursor *cursor
        self.appender.add_column(least.string)
        while self.names.count and not is_before(&least, self.names.items):
            cursor = pop(&self.names)
            cursor.ordinal = 0
            push(&self.values, cursor, value_at(&cursor.layout, cursor.column, 0))
        while self.values.count:
            self.merge_value()

    cdef void merge_value(self) noexcept nogil:
        cdef Item least = self.values.items[0]
        cdef Cursor *cursor
        cdef const uint32_t *offsets
        cdef size_t i, count = 0
        self.appender.add_value(least.string)
        while self.values.count and not is_before(&least, self.values.items):
            cursor = pop(&self.values)
            offsets = cursor.layout.offsets + cursor.column.value + cursor.ordinal
            for i in range(offsets[0], offsets[1]):
                self.gathered[count] = self.slots_by_row[cursor.first_row + cursor.layout.slots[i]]
                count += 1
            self.advance(cursor)
        sort(&self.gathered[0], count)
        for i in range(count):
            self.appender.add_slot(self.gathered[count - 1 - i])

    cdef void advance(self, Cursor *cursor) noexcept nogil:
        """Queues the batch's next value or, at the end of its column, its next column."""
        cursor.ordinal += 1
        if cursor.ordinal < value_count(cursor.column):
            push(&self.values, cursor, value_at(&cursor.layout, cursor.column, cursor.ordinal))
            return
        cursor.column += 1
        if cursor.column < cursor.layout.columns + cursor.layout.count:
            push(&self.names, cursor, column_name(&cursor.layout, cursor.column))


cdef inline bint is_before(const Item *left, const Item *right) noexcept nogil:
    if left.head != right.head:
        return left.head < right.head
    return compare(left.string, right.string) < 0


cdef inline void push(Heap *heap, Cursor *cursor, String string) noexcept nogil:
    cdef Item item
    item.head, item.string, item.cursor = head_of(string), string, cursor
    cdef size_t at = heap.count
    heap.count += 1
    while at and is_before(&item, heap.items + (at - 1) // 2):
        heap.items[at] = heap.items[(at - 1) // 2]
        at = (at - 1) // 2
    heap.items[at] = item


cdef inline Cursor *pop(Heap *heap) noexcept nogil:
    cdef Cursor *least = heap.items[0].cursor
    cdef size_t at = 0, child = 1
    heap.count -= 1
    cdef Item last = heap.items[heap.count]
    while child < heap.count:
        child += child + 1 < heap.count and is_before(heap.items + child + 1, heap.items + child)
        if not is_before(heap.items + child, &last):
            break
        heap.items[at] = heap.items[child]
        at, child = child, 2 * child + 1
    heap.items[at] = last
    return least
