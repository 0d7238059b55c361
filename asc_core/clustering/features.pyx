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
cdef class Features:
    def __init__(self, vectors, const float[::1] norms):
        """With BM25 `norms`, one per row, each term frequency becomes tf / (tf + norm)."""
        cdef const int64_t[::1] offsets = vectors.offsets
        cdef const uint32_t[::1] terms = vectors.columns
        cdef const float[::1] weights = vectors.weights
        lengths = np.diff(offsets)
        cdef uint64_t[::1] keys = np.empty(lengths.max(initial=0), np.uint64)
        cdef uint8_t[::1] shared = shared_terms(terms, vectors.width)
        cdef float scale = UINT8_MAX / (1 if norms is not None else typical_top(vectors.weights))
        cdef float weight
        cdef Py_ssize_t row, i, count
        self.width = vectors.width
        self.offsets = np.zeros(len(vectors) + 1, np.int64)
        self.terms = np.empty(np.minimum(lengths, HEAVIEST).sum() + 1, np.uint32)
        self.weights = np.empty(len(self.terms), np.uint8)
        for row in range(len(vectors)):
            count = 0
            for i in range(offsets[row], offsets[row + 1]):
                weight = weights[i] if norms is None else weights[i] / (weights[i] + norms[row])
                keys[count] = <uint64_t>float_bits(weight) << 32 | terms[i]
                count += shared[terms[i]]
            if count > HEAVIEST:
                select(&keys[0], count, HEAVIEST)
                count = HEAVIEST
            for i in range(count):
                self.terms[self.offsets[row] + i] = <uint32_t>keys[i]
                self.weights[self.offsets[row] + i] = <uint8_t>min(
                    ceil(bits_float(keys[i] >> 32) * scale), UINT8_MAX)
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
