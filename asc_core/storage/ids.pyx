"""Writes and reads the id cells. At large k, making ids is a good part of a search's time."""

from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF
from cpython.unicode cimport PyUnicode_1BYTE_DATA, PyUnicode_DecodeUTF8, PyUnicode_New
from libc.string cimport memcpy

from asc_core.simd.kernels cimport prefetch

import numpy as np

cdef enum:
    LONGEST_INLINE = 7
    AHEAD = 12  # ids to prefetch


cdef packed struct Inline:
    unsigned char length  # 0 in a cell that points to `long_ids`: offset << 24 | length << 8
    char text[LONGEST_INLINE]


def write_ids(list ids):
    """Returns the cells, and the bytes of the ids that are too long for one or are not ASCII."""
    cdef uint64_t[::1] cells = np.zeros(len(ids), np.uint64)
    cdef bytearray long_ids = bytearray()
    cdef Inline *cell
    cdef Py_ssize_t rank
    cdef bytes id_
    for rank, id_ in enumerate(ids):
        if len(id_) <= LONGEST_INLINE and id_.isascii():
            cell = <Inline *>&cells[rank]
            cell.length = len(id_)
            memcpy(cell.text, <const char *>id_, len(id_))
        else:
            cells[rank] = <uint64_t>len(long_ids) << 24 | len(id_) << 8
            long_ids += id_
    return np.asarray(cells), np.frombuffer(long_ids, np.uint8)


cdef list read_ids(const uint64_t *cells, const char *long_ids, const uint32_t *ranks,
                   size_t count):
    cdef list ids = PyList_New(count)
    cdef size_t i
    for i in range(min(count, <size_t>(2 * AHEAD))):
        prefetch(cells + ranks[i])
    for i in range(count):
        if i + 2 * AHEAD < count:
            prefetch(cells + ranks[i + 2 * AHEAD])
            if not (<const Inline *>(cells + ranks[i + AHEAD])).length:
                prefetch(long_ids + (cells[ranks[i + AHEAD]] >> 24))
        id_ = read_id(cells + ranks[i], long_ids)
        Py_INCREF(id_)
        PyList_SET_ITEM(ids, i, id_)
    return ids


cdef inline read_id(const uint64_t *cell, const char *long_ids):
    cdef const Inline *short_id = <const Inline *>cell
    if not short_id.length:
        return PyUnicode_DecodeUTF8(long_ids + (cell[0] >> 24), cell[0] >> 8 & 0xffff, NULL)
    id_ = PyUnicode_New(short_id.length, 127)
    memcpy(PyUnicode_1BYTE_DATA(id_), short_id.text, short_id.length)
    return id_
