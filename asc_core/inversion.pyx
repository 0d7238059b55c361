"""Transposes a sparse matrix: documents' vectors into posting lists, or the reverse."""

from libc.stdint cimport int64_t, uint32_t

import numpy as np

from asc_core.rows import Rows


def invert(vectors, const uint32_t[::1] order, const uint32_t[::1] slots,
           const uint32_t[::1] term_ranks):
    """Returns a list for each term, by rank. Row order[i] of `vectors` lies in slots[i]."""
    cdef const int64_t[::1] offsets = vectors.offsets
    cdef const uint32_t[::1] terms = vectors.columns
    cdef const float[::1] weights = vectors.weights
    cdef int64_t[::1] counts = np.zeros(vectors.width + 1, np.int64)
    cdef uint32_t[::1] list_slots = np.empty(terms.shape[0], np.uint32)
    cdef float[::1] list_weights = np.empty(terms.shape[0], np.float32)
    cdef int64_t i, at, index
    for i in range(terms.shape[0]):
        counts[term_ranks[terms[i]] + 1] += 1
    starts = np.cumsum(counts)
    cdef int64_t[::1] ends = starts[np.asarray(term_ranks)]
    for index in range(order.shape[0]):
        for i in range(offsets[order[index]], offsets[order[index] + 1]):
            at = ends[terms[i]]
            ends[terms[i]] += 1
            list_slots[at] = slots[index]
            list_weights[at] = weights[i]
    return Rows(starts, np.asarray(list_slots), np.asarray(list_weights),
                int(np.max(slots, initial=0)) + 1)
