"""Writes and reads string tables. At large k, creating the ids is much of a search's time."""

cimport cython
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF
from cpython.unicode cimport PyUnicode_1BYTE_DATA, PyUnicode_DecodeUTF8, PyUnicode_New
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy

import numpy as np

from asc_core.reading.weights import term_ends


def write_strings(bytes joined):
    """Takes strings as `join_terms` gives them.

    Returns the cells, and the overflow: the strings that are too long or are not ASCII.
    """
    cdef const int64_t[::1] ends = term_ends(joined)
    cdef uint64_t[::1] cells = np.zeros(len(ends), np.uint64)
    cdef bytearray overflow = bytearray()
    cdef Py_ssize_t rank
    cdef bytes string
    for rank in range(len(ends)):
        string = joined[ends[rank - 1] + 1 if rank else 0:ends[rank]]
        if len(string) <= LONGEST_INLINE and string.isascii():
            cells[rank] = len(string)
            memcpy(<char *>&cells[rank] + 1, <const char *>string, len(string))
        else:
            cells[rank] = <uint64_t>len(overflow) << 24 | len(string) << 8
            overflow += string
    return np.asarray(cells), np.frombuffer(overflow, np.uint8)


@cython.final
cdef class Strings:
    """A string table over stored arrays. Raises ValueError if the cells are invalid."""

    def __init__(self, cells, overflow, bint is_text):
        self.owners, self.count = (cells, overflow), len(cells)
        self.table = StringTable(<const uint64_t *><uintptr_t>cells.ctypes.data,
                                 <const char *><uintptr_t>overflow.ctypes.data,
                                 overflow.max(initial=0) < 0x80)
        self.verify(len(overflow), is_text)

    cdef int verify(self, size_t overflow_size, bint is_text) except -1:
        cdef size_t rank, used = 0
        cdef String string
        cdef uint64_t cell
        for rank in range(self.count):
            cell = self.table.cells[rank]
            if <uint8_t>cell:
                if <uint8_t>cell > LONGEST_INLINE or cell & 0x8080808080808000ULL:
                    raise ValueError(f"string number {rank} does not fit its cell")
            elif cell >> 24 != used or used + (cell >> 8 & 0xffff) > overflow_size:
                raise ValueError(f"string number {rank} has a wrong offset or length")
            string = string_at(&self.table, rank)
            if not <uint8_t>cell:
                used += string.length
                if is_text and not self.table.is_ascii:
                    PyUnicode_DecodeUTF8(string.text, string.length, NULL)
            if rank and compare(string_at(&self.table, rank - 1), string) >= 0:
                raise ValueError(f"string number {rank} is out of order")
        return 0

    def __getitem__(self, size_t rank):
        if rank >= self.count:
            raise IndexError(rank)
        cdef String string = string_at(&self.table, rank)
        return string.text[:string.length]

    def find(self, bytes key):
        """Returns the rank of `key`, or None."""
        cdef size_t rank = self.rank_of(key)
        return rank if rank < self.count and self[rank] == key else None

    cdef size_t rank_of(self, bytes key) noexcept:
        """How many strings sort before `key`."""
        cdef String wanted = String(key, len(key))
        cdef size_t middle, first = 0, end = self.count
        while first < end:
            middle = (first + end) // 2
            if compare(string_at(&self.table, middle), wanted) < 0:
                first = middle + 1
            else:
                end = middle
        return first


cdef list read_ids(const StringTable *id_tables, const uint64_t *keys, size_t count):
    cdef list strings = PyList_New(count)
    cdef size_t i
    cdef String id_
    for i in range(count):
        id_ = id_at(id_tables, keys, i, count)
        if id_tables[keys[i] >> 32].is_ascii:
            string = PyUnicode_New(id_.length, 127)
            copy_text(<char *>PyUnicode_1BYTE_DATA(string), id_)
        else:
            string = PyUnicode_DecodeUTF8(id_.text, id_.length, NULL)
        Py_INCREF(string)
        PyList_SET_ITEM(strings, i, string)
    return strings


cdef inline void copy_text(char *target, String string) noexcept:
    """Four moves that may overlap copy most ids. memcpy would branch on each one's length."""
    cdef size_t move, at
    if not 4 <= string.length <= 16:
        memcpy(target, string.text, string.length)
        return
    for move in range(4):
        at = min(4 * move, string.length - 4)
        memcpy(target + at, string.text + at, 4)
