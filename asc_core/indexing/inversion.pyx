"""Documents' vectors in, posting lists out."""

cimport cython
from cpython cimport array
from cpython.dict cimport PyDict_GetItem
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint32_t

import array

import numpy as np

from asc_core.rows import Rows


@cython.final
cdef class VectorTable:
    """Collects one row a document. Terms are numbered as they first appear."""

    cdef readonly dict numbers
    cdef array.array offsets, columns, weights

    def __init__(self):
        self.numbers = {}
        self.offsets = array.array("q", [0])
        self.columns = array.array("I")
        self.weights = array.array("f")

    def add(self, list terms, weights):
        """`weights` is a buffer of float32, one a term."""
        cdef Py_ssize_t at = len(self.columns)
        cdef PyObject *number
        array.resize_smart(self.columns, at + len(terms))
        for term in terms:
            number = PyDict_GetItem(self.numbers, term)
            if number == NULL:
                self.columns.data.as_uints[at] = len(self.numbers)
                self.numbers[term] = len(self.numbers)
            else:
                self.columns.data.as_uints[at] = <object>number
            at += 1
        self.weights.frombytes(weights)
        self.offsets.append(at)

    def rows(self):
        return Rows(np.asarray(self.offsets), np.asarray(self.columns), np.asarray(self.weights),
                    len(self.numbers))


def invert(vectors, const uint32_t[::1] order, const uint32_t[::1] slots,
           const uint32_t[::1] term_ranks):
    """Returns a list for each term, by rank. Row order[i] of `vectors` lies in slots[i]."""
    cdef const int64_t[::1] offsets = vectors.offsets
    cdef const uint32_t[::1] terms = vectors.columns
    cdef const float[::1] weights = vectors.weights
    cdef int64_t[::1] counts = np.zeros(vectors.width + 1, np.int64)
    cdef uint32_t[::1] list_slots = np.empty(terms.shape[0], np.uint32)
    cdef float[::1] list_weights = np.empty(terms.shape[0], np.float32)
    cdef int64_t i, at, place
    for i in range(terms.shape[0]):
        counts[term_ranks[terms[i]] + 1] += 1
    starts = np.cumsum(counts)
    cdef int64_t[::1] ends = starts[np.asarray(term_ranks)]
    for place in range(order.shape[0]):
        for i in range(offsets[order[place]], offsets[order[place] + 1]):
            at = ends[terms[i]]
            ends[terms[i]] += 1
            list_slots[at] = slots[place]
            list_weights[at] = weights[i]
    return Rows(starts, np.asarray(list_slots), np.asarray(list_weights),
                int(np.max(slots, initial=0)) + 1)
