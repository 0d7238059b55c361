"""What clustering sees of a document: its heaviest terms, with 8-bit weights."""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from asc_core.clustering.piece cimport WEIGHT_BITS, WEIGHT_MASK
from asc_core.ordering cimport bits_float, float_bits, select

import numpy as np

from asc_core.clustering.piece import Piece

cdef enum:
    HEAVIEST = 48  # terms kept per document; 96 gave no tighter bounds, in twice the time
    # Beyond this many, rare terms share numbers. That can only loosen bounds a little.
    MOST_TERMS = 1 << 32 - WEIGHT_BITS
    SAMPLE = 2048  # weights of each batch of documents


def sample_of(weights):
    """Enough of a batch's weights for `Features` to scale them."""
    return weights[::len(weights) // SAMPLE + 1].copy()


@cython.final
cdef class Features:
    cdef list numbers  # by field and term: the term's number here, or 0 if it is ignored
    cdef list scales
    cdef size_t terms

    def __init__(self, list frequencies, list samples):
        """Takes each field's document frequencies, and a sample of its weights or, for text, None.

        A term of under two documents says nothing about similarity, and is ignored. Rarer terms get
        higher numbers, and so win ties of weight.
        """
        every = np.concatenate(frequencies)
        telling = np.argsort(-every, kind="stable")[:np.count_nonzero(every > 1)]
        numbers = np.zeros(len(every), np.uint32)
        numbers[telling] = 1 + np.arange(len(telling)) % (MOST_TERMS - 1)
        self.numbers = np.split(numbers, np.cumsum(list(map(len, frequencies)))[:len(samples) - 1])
        self.terms = min(1 + len(telling), MOST_TERMS)
        # Scaling by the maximum would let outliers flatten the other weights.
        self.scales = [WEIGHT_MASK / (np.quantile(each, 0.999) if np.any(each) else 1)
                       for each in samples]

    def of(self, list fields, list field_norms):
        """Returns how many features each of some documents has, and those features.

        Takes each field's rows, and its BM25 norms by row or None. With norms, each term frequency
        becomes tf / (tf + norm).
        """
        lengths = sum([np.diff(rows.offsets) for rows in fields])
        cdef int64_t[::1] starts = np.cumsum(lengths) - lengths, ends = starts.copy()
        cdef uint64_t[::1] keys = np.empty(lengths.sum() + 1, np.uint64)
        for rows, norms, numbers, scale in zip(fields, field_norms, self.numbers, self.scales):
            write_keys(rows.offsets, rows.columns, rows.weights, norms, numbers, scale, keys, ends)
        cdef uint8_t[::1] sizes = np.empty(len(lengths), np.uint8)
        cdef uint32_t[::1] features = np.empty(np.minimum(lengths, HEAVIEST).sum() + 1, np.uint32)
        cdef Py_ssize_t row, count = 0
        with nogil:
            for row in range(sizes.shape[0]):
                sizes[row] = write_heaviest(&keys[starts[row]], ends[row] - starts[row],
                                            &features[count])
                count += sizes[row]
        return np.asarray(sizes), np.asarray(features)[:count]

    def piece(self, batches):
        """The piece of all the documents, from what `of` returned for each batch of them."""
        sizes, features = bytearray(1), bytearray()
        for batch_sizes, batch_features in batches:
            sizes += batch_sizes.data
            features += batch_features.data
        return Piece(np.arange(len(sizes) - 1, dtype=np.uint32), np.cumsum(sizes, dtype=np.int64),
                     np.frombuffer(features, np.uint32), self.terms)


cdef void write_keys(const int64_t[::1] offsets, const uint32_t[::1] terms,
                     const float[::1] weights, const float[::1] norms, const uint32_t[::1] numbers,
                     float scale, uint64_t[::1] keys, int64_t[::1] ends) noexcept:
    """Appends weight << 32 | number to each row's keys, for each term that is not ignored."""
    cdef bint saturates = norms is not None
    cdef int64_t row, i, end
    cdef float weight
    with nogil:
        for row in range(ends.shape[0]):
            end = ends[row]
            for i in range(offsets[row], offsets[row + 1]):
                weight = weights[i] / (weights[i] + norms[row]) if saturates else weights[i]
                keys[end] = <uint64_t>float_bits(weight * scale) << 32 | numbers[terms[i]]
                end += numbers[terms[i]] != 0
            ends[row] = end


cdef inline size_t write_heaviest(uint64_t *keys, size_t count, uint32_t *features) noexcept nogil:
    cdef size_t i
    cdef float weight
    cdef uint32_t whole
    if count > HEAVIEST:
        select(keys, count, HEAVIEST)
        count = HEAVIEST
    for i in range(count):
        weight = min(bits_float(keys[i] >> 32), <float><int>WEIGHT_MASK)
        whole = <uint32_t>weight
        features[i] = <uint32_t>keys[i] << WEIGHT_BITS | whole + (whole < weight)
    return count
