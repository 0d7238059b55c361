"""Transposes a sparse matrix: documents' vectors into posting lists, or the reverse."""

cimport cython
from libc.stdint cimport int64_t, uint32_t

from asc_core.simd.kernels cimport prefetch

import numpy as np

from asc_core.rows import Rows

cdef enum:
    AHEAD = 16  # rows are read out of order, so they are prefetched this many in advance


def invert(vectors, const uint32_t[::1] order, const uint32_t[::1] slots):
    """Returns a list for each column. Row order[i] of `vectors` lies in slots[i]."""
    cdef const int64_t[::1] offsets = vectors.offsets
    cdef const uint32_t[::1] terms = vectors.columns
    cdef Sorter lists = Sorter(vectors, terms, vectors.width)
    cdef const int64_t[::1] firsts = offsets  # of the rows' occurrences, if there are any
    if lists.has_occurrences:
        firsts = occurrence_offsets(vectors)
    cdef int64_t i, index, occurrence
    with nogil:
        for index in range(order.shape[0]):
            if index + 2 * AHEAD < order.shape[0]:
                prefetch(&offsets[order[index + 2 * AHEAD]])
                prefetch(&firsts[order[index + AHEAD]])
                i = offsets[order[index + AHEAD]]
                if i < terms.shape[0]:
                    prefetch(&terms[i])
                    prefetch(&lists.given_weights[i])
            occurrence = firsts[order[index]]
            for i in range(offsets[order[index]], offsets[order[index] + 1]):
                occurrence = lists.put(terms[i], slots[index], i, occurrence)
    return lists.rows(lists.starts, int(np.max(slots, initial=0)) + 1)


def split_columns(vectors, const uint32_t[::1] cuts, const uint32_t[::1] range_of):
    """Makes a matrix of the columns from each of `cuts` to the next. Returns them stacked.

    range_of[column] is the number of its matrix.
    """
    cdef const int64_t[::1] offsets = vectors.offsets
    cdef const uint32_t[::1] terms = vectors.columns, keys = np.take(range_of, terms)
    cdef Sorter ranges = Sorter(vectors, keys, len(cuts) - 1)
    cdef int64_t[:, ::1] sizes = np.zeros((len(cuts) - 1, len(vectors)), np.int64)
    cdef int64_t i, row, occurrence = 0
    with nogil:
        for row in range(offsets.shape[0] - 1):
            for i in range(offsets[row], offsets[row + 1]):
                occurrence = ranges.put(keys[i], terms[i] - cuts[keys[i]], i, occurrence)
                sizes[keys[i], row] += 1
    return ranges.rows(np.append(0, np.cumsum(sizes)), np.diff(cuts).max(initial=0))


def occurrence_offsets(rows):
    """Where each row's occurrences start, and where the last row's end."""
    cdef const int64_t[::1] offsets = rows.offsets
    cdef const float[::1] frequencies = rows.weights
    cdef int64_t[::1] starts = np.zeros(offsets.shape[0], np.int64)
    cdef int64_t row, i, total = 0
    with nogil:
        for row in range(offsets.shape[0] - 1):
            for i in range(offsets[row], offsets[row + 1]):
                total += <int64_t>frequencies[i]
            starts[row + 1] = total
    return np.asarray(starts)


@cython.final
cdef class Sorter:
    """A counting sort of a matrix's postings, with their occurrences."""

    cdef const float[::1] given_weights
    cdef const uint32_t[::1] given_occurrences
    cdef bint has_occurrences
    cdef object starts  # by key
    cdef int64_t[::1] ends, occurrence_ends  # by key, so far
    cdef uint32_t[::1] columns, occurrences
    cdef float[::1] weights

    def __init__(self, rows, const uint32_t[::1] keys, size_t key_count):
        """`keys` has a key for each posting."""
        cdef int64_t[:, ::1] counts = np.zeros((2, key_count + 1), np.int64)
        cdef Py_ssize_t i
        self.given_weights, self.given_occurrences = rows.weights, rows.occurrences
        self.has_occurrences = rows.occurrences is not None
        with nogil:
            for i in range(keys.shape[0]):
                counts[0, keys[i] + 1] += 1
                if self.has_occurrences:
                    counts[1, keys[i] + 1] += <int64_t>self.given_weights[i]
        self.starts, occurrence_starts = np.cumsum(counts, axis=1)
        self.ends, self.occurrence_ends = self.starts.copy(), occurrence_starts
        self.columns, self.weights = np.empty_like(rows.columns), np.empty_like(rows.weights)
        self.occurrences = np.empty(occurrence_starts[key_count], np.uint32)

    cdef inline size_t put(self, size_t key, uint32_t column, size_t posting,
                           size_t occurrence) noexcept nogil:
        """Takes a posting and where its occurrences start. Returns where they end."""
        cdef size_t i, count, at = self.ends[key]
        self.columns[at], self.weights[at] = column, self.given_weights[posting]
        self.ends[key] = at + 1
        if not self.has_occurrences:
            return 0
        count, at = <int64_t>self.given_weights[posting], self.occurrence_ends[key]
        for i in range(count):
            self.occurrences[at + i] = self.given_occurrences[occurrence + i]
        self.occurrence_ends[key] = at + count
        return occurrence + count

    cdef rows(self, offsets, width):
        return Rows(offsets, np.asarray(self.columns), np.asarray(self.weights), width,
                    np.asarray(self.occurrences) if self.has_occurrences else None)
