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
                int(np.max(slots, initial=0)) + 1, invert_occurrences(vectors, order, term_ranks))


cdef invert_occurrences(vectors, const uint32_t[::1] order, const uint32_t[::1] term_ranks):
    if vectors.occurrences is None:
        return None
    cdef const int64_t[::1] offsets = vectors.offsets, row_starts = occurrence_offsets(vectors)
    cdef const uint32_t[::1] terms = vectors.columns, given = vectors.occurrences
    cdef const float[::1] frequencies = vectors.weights
    cdef int64_t[::1] counts = np.zeros(vectors.width + 1, np.int64)
    cdef uint32_t[::1] inverted = np.empty(given.shape[0], np.uint32)
    cdef int64_t i, index, source, _
    for i in range(terms.shape[0]):
        counts[term_ranks[terms[i]] + 1] += <int64_t>frequencies[i]
    cdef int64_t[::1] ends = np.cumsum(counts)[np.asarray(term_ranks)]
    for index in range(order.shape[0]):
        source = row_starts[order[index]]
        for i in range(offsets[order[index]], offsets[order[index] + 1]):
            for _ in range(<int64_t>frequencies[i]):
                inverted[ends[terms[i]]] = given[source]
                ends[terms[i]] += 1
                source += 1
    return np.asarray(inverted)


cpdef occurrence_offsets(rows):
    """Where each row's occurrences start, and where the last row's end."""
    cdef const int64_t[::1] offsets = rows.offsets
    cdef const float[::1] frequencies = rows.weights
    cdef int64_t[::1] starts = np.zeros(offsets.shape[0], np.int64)
    cdef int64_t row, i, total = 0
    for row in range(offsets.shape[0] - 1):
        for i in range(offsets[row], offsets[row + 1]):
            total += <int64_t>frequencies[i]
        starts[row + 1] = total
    return np.asarray(starts)
