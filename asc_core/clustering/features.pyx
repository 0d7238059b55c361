"""What clustering sees of a document: its heaviest terms, with 8-bit weights."""

cimport cython
from libc.math cimport ceil
from libc.stdint cimport UINT8_MAX, uint64_t

from asc_core.ordering cimport bits_float, float_bits, select

import numpy as np

cdef enum:
    HEAVIEST = 48  # terms kept per document; 96 gave no tighter bounds, in twice the time
    SAMPLE = 100_000  # weights: enough to estimate the 99.9th percentile


@cython.final
cdef class Source:
    """One search field's rows."""

    cdef const int64_t[::1] offsets
    cdef const uint32_t[::1] terms
    cdef const float[::1] weights, norms
    cdef uint8_t[::1] is_telling  # by term
    cdef uint32_t first_term  # its terms are numbered after those of the earlier fields
    cdef float scale

    def __init__(self, rows, norms, ignored, first_term):
        self.offsets, self.terms, self.weights = rows.offsets, rows.columns, rows.weights
        self.norms, self.first_term = norms, first_term
        self.is_telling = shared_terms(self.terms, rows.width)
        np.asarray(self.is_telling)[ignored] = 0
        self.scale = UINT8_MAX / (1 if norms is not None else typical_top(rows.weights))

    cdef size_t write_keys(self, size_t row, uint64_t *keys) noexcept:
        """Writes weight << 32 | term for each telling term of the row, and returns how many."""
        cdef size_t count = 0
        cdef Py_ssize_t i
        cdef float weight
        for i in range(self.offsets[row], self.offsets[row + 1]):
            weight = self.weights[i]
            if self.norms is not None:
                weight /= weight + self.norms[row]
            keys[count] = (<uint64_t>float_bits(weight * self.scale) << 32
                           | self.first_term + self.terms[i])
            count += self.is_telling[self.terms[i]]
        return count


@cython.final
cdef class Features:
    def __init__(self, list fields):
        """A field is its rows, its BM25 norms by row or None, and the numbers of terms to ignore.

        With norms, each term frequency becomes tf / (tf + norm).
        """
        cdef list sources = []
        cdef Source source
        for rows, norms, ignored in fields:
            sources.append(Source(rows, norms, ignored, self.width))
            self.width += rows.width
        lengths = sum([np.diff(rows.offsets) for rows, _, _ in fields])
        cdef uint64_t[::1] keys = np.empty(lengths.max(initial=0) + 1, np.uint64)
        cdef Py_ssize_t row, i, count
        self.offsets = np.zeros(len(lengths) + 1, np.int64)
        self.terms = np.empty(np.minimum(lengths, HEAVIEST).sum() + 1, np.uint32)
        self.weights = np.empty(len(self.terms), np.uint8)
        for row in range(len(lengths)):
            count = 0
            for source in sources:
                count += source.write_keys(row, &keys[count])
            if count > HEAVIEST:
                select(&keys[0], count, HEAVIEST)
                count = HEAVIEST
            for i in range(count):
                self.terms[self.offsets[row] + i] = <uint32_t>keys[i]
                self.weights[self.offsets[row] + i] = <uint8_t>min(
                    ceil(bits_float(keys[i] >> 32)), UINT8_MAX)
            self.offsets[row + 1] = self.offsets[row] + count

    cdef size_t size_of(self, const uint32_t[::1] documents) except? 0:
        offsets, rows = np.asarray(self.offsets), np.asarray(documents)
        return (offsets[rows + 1] - offsets[rows]).sum()


cdef shared_terms(const uint32_t[::1] terms, size_t width):
    """Marks the terms of two or more documents. Other terms say nothing about similarity."""
    cdef uint8_t[::1] seen = np.zeros(width, np.uint8), shared = np.zeros(width, np.uint8)
    cdef Py_ssize_t i
    for i in range(terms.shape[0]):
        shared[terms[i]] = seen[terms[i]]
        seen[terms[i]] = 1
    return shared


cdef float typical_top(weights) except -1:
    """The 99.9th percentile. Scaling by the maximum would let outliers flatten other weights."""
    return np.quantile(weights[::len(weights) // SAMPLE + 1], 0.999) if len(weights) else 1
