"""Writes and reads the id cells. At large k, making ids is a good part of a search's time."""

from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF
from cpython.unicode cimport PyUnicode_1BYTE_DATA, PyUnicode_DecodeUTF8, PyUnicode_New
from libc.string cimport memcpy

import numpy as np


def write_ids(list ids):
    """Returns the cells, and the bytes of the ids that are too long for one or are not ASCII."""
    cdef uint64_t[::1] cells = np.zeros(len(ids), np.uint64)
    cdef bytearray long_ids = bytearray()
    cdef Py_ssize_t rank
    cdef bytes id_
    for rank, id_ in enumerate(ids):
        if len(id_) <= LONGEST_INLINE and id_.isascii():
            cells[rank] = len(id_)
            memcpy(<char *>&cells[rank] + 1, <const char *>id_, len(id_))
        else:
            cells[rank] = <uint64_t>len(long_ids) << 24 | len(id_) << 8
            long_ids += id_
    return np.asarray(cells), np.frombuffer(long_ids, np.uint8)


cdef list read_ids(const Ids *ids, const uint32_t *ranks, size_t count):
    cdef list strings = PyList_New(count)
    cdef size_t i
    cdef Id id_
    for i in range(count):
        id_ = id_at(ids, ranks, i, count)
        if id_.is_inline:
            string = PyUnicode_New(id_.length, 127)
            memcpy(PyUnicode_1BYTE_DATA(string), id_.text, id_.length)
        else:
            string = PyUnicode_DecodeUTF8(id_.text, id_.length, NULL)
        Py_INCREF(string)
        PyList_SET_ITEM(strings, i, string)
    return strings
