"""Splits documents into two groups of given sizes, keeping similar documents together.

A round ranks the documents by how much better they fit the left group than the right, and cuts
the ranking. Under k-means the fit is the cosine to the group's centroid. Otherwise it is the
share of each term's weight that the group holds, as in recursive graph bisection, which lets a
rare term count as much as a common one. Either way the difference is one sparse dot product.
"""

cimport cython
from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from asc_core.clustering.piece cimport WEIGHT_BITS, WEIGHT_MASK, Piece
from asc_core.ordering cimport float_bits, select

import numpy as np

cdef enum:
    ROUNDS = 8  # twelve tighten the bounds by 0.1%, and thirty by under 1%
    SETTLED = 500  # stop once a round moves at most one document in 500
    SMOOTHING = 256  # about two typical weights: one other document is weak evidence

# Documents that move together can swap sides for ever, so staying put earns a growing bonus.
cdef double INERTIA = 0.015


@cython.final
cdef class Bisector:
    cdef Piece piece
    cdef bint kmeans
    cdef size_t cut
    cdef uint8_t[::1] is_left
    cdef int64_t[:, ::1] mass  # by side (right, then left) and term: the sum of its weights there
    cdef float[::1] direction  # by term
    cdef float[::1] coefficients  # by feature
    cdef float[::1] self_pulls, pulls  # by document
    cdef uint64_t[::1] keys

    def __init__(self, Piece piece, is_left, bint kmeans):
        """`is_left` is the split to start from. The groups keep its sizes."""
        self.piece, self.kmeans = piece, kmeans
        self.is_left, self.cut = is_left.astype(np.uint8), np.count_nonzero(is_left)
        self.mass = np.zeros((2, piece.terms), np.int64)
        self.direction = np.empty(piece.terms, np.float32)
        self.coefficients = np.empty(piece.features.shape[0] + 1, np.float32)
        self.self_pulls, self.pulls = np.empty((2, len(piece)), np.float32)
        self.keys = np.empty(len(piece), np.uint64)

    def split(self):
        """Returns the left group and the right, which take the place of the piece."""
        cdef size_t round_, count = self.keys.shape[0]
        with nogil:
            self.weigh()
            for round_ in range(<size_t>ROUNDS):
                self.rank(round_ * INERTIA)
                select(&self.keys[0], count, self.cut)
                if self.move() <= count // SETTLED:
                    break
        # The left group's features move down in place. The right's wait in the coefficients' room.
        documents, features = self.piece.documents, np.asarray(self.piece.features)
        waiting = np.asarray(self.coefficients).view(np.uint32)
        right_offsets, right_terms = self.write_group(False, waiting)
        left_offsets, left_terms = self.write_group(True, features)
        middle, size = left_offsets.max(), right_offsets.max()
        features[middle:middle + size] = waiting[:size]
        documents[:] = documents[np.argsort(1 - np.asarray(self.is_left), kind="stable")]
        return [
            Piece(documents[:self.cut], left_offsets, features[:middle], left_terms),
            Piece(documents[self.cut:], right_offsets, features[middle:middle + size], right_terms),
        ]

    cdef void weigh(self) noexcept nogil:
        cdef const uint32_t *features = self.piece.start
        cdef float *smoothed = &self.direction[0]
        cdef float weight, coefficient, self_pull
        cdef Py_ssize_t d, i
        for d in range(self.is_left.shape[0]):
            self.add(d, self.is_left[d], 1)
        for i in range(self.direction.shape[0]):
            smoothed[i] = self.mass[0, i] + self.mass[1, i] + SMOOTHING
        for d in range(self.is_left.shape[0]):
            self_pull = 0
            for i in range(self.piece.offsets[d], self.piece.offsets[d + 1]):
                coefficient = weight = <int>(features[i] & WEIGHT_MASK)
                if not self.kmeans:
                    coefficient /= smoothed[features[i] >> WEIGHT_BITS] - weight
                self.coefficients[i] = coefficient
                self_pull += coefficient * weight
            self.self_pulls[d] = self_pull

    cdef inline void add(self, size_t document, bint side, int64_t sign) noexcept nogil:
        cdef int64_t *mass = &self.mass[side, 0]
        cdef uint32_t feature
        for feature in self.piece.start[self.piece.offsets[document]:
                                        self.piece.offsets[document + 1]]:
            mass[feature >> WEIGHT_BITS] += sign * <int64_t>(feature & WEIGHT_MASK)

    cdef void rank(self, double inertia) noexcept nogil:
        cdef double left_scale = 1, right_scale = 1, bonus = 0
        cdef size_t i, count = self.keys.shape[0]
        cdef const int64_t *offsets = &self.piece.offsets[0]
        if self.kmeans:
            left_scale, right_scale = self.inverse_length(True), self.inverse_length(False)
        for i in range(self.piece.terms):
            self.direction[i] = self.mass[1, i] * left_scale - self.mass[0, i] * right_scale
        for i in range(count):
            self.pulls[i] = dot(self.piece.start + offsets[i], &self.coefficients[offsets[i]],
                                offsets[i + 1] - offsets[i], &self.direction[0])
            # A document does not attract itself.
            self.pulls[i] -= self.self_pulls[i] * (left_scale if self.is_left[i] else -right_scale)
            bonus += fabs(self.pulls[i])
        bonus *= inertia / count
        for i in range(count):
            self.keys[i] = signed_order(self.pulls[i] + bonus * (2 * self.is_left[i] - 1)) << 32 | i

    cdef double inverse_length(self, bint side) noexcept nogil:
        cdef double squares = 1
        cdef size_t i
        for i in range(self.piece.terms):
            squares += (<double>self.mass[side, i]) ** 2
        return 1 / sqrt(squares)

    cdef size_t move(self) noexcept nogil:
        """Moves the documents in memory order, which is far quicker than in the ranking's."""
        cdef size_t rank, d, moved = 0, count = self.keys.shape[0]
        for rank in range(self.cut):
            self.is_left[<uint32_t>self.keys[rank]] |= 2
        for d in range(count):
            if self.is_left[d] >> 1 != self.is_left[d] & 1:
                self.add(d, self.is_left[d] & 1, -1)
                self.add(d, self.is_left[d] >> 1, 1)
                moved += 1
            self.is_left[d] >>= 1
        return moved

    cdef write_group(self, bint side, uint32_t[::1] written):
        """Returns the group's offsets, and its number of terms.

        Its terms are numbered afresh, and those of one document alone are dropped, so that each
        level's rounds have less to read.
        """
        mass = np.asarray(self.mass[side])
        cdef const uint32_t[::1] numbers = np.cumsum(mass > 0, dtype=np.uint32)
        cdef int64_t[::1] offsets = np.zeros(np.count_nonzero(np.equal(self.is_left, side)) + 1,
                                             np.int64)
        cdef const int64_t[::1] given = self.piece.offsets
        cdef Py_ssize_t d, count = 0, size = 0
        cdef uint32_t feature, term, weight
        with nogil:
            for d in range(self.is_left.shape[0]):
                if self.is_left[d] == side:
                    for feature in self.piece.start[given[d]:given[d + 1]]:
                        term, weight = feature >> WEIGHT_BITS, feature & WEIGHT_MASK
                        written[size] = numbers[term] - 1 << WEIGHT_BITS | weight
                        size += self.mass[side, term] > weight
                    count += 1
                    offsets[count] = size
        return np.asarray(offsets), max(1, np.count_nonzero(mass))


cdef inline float dot(const uint32_t *features, const float *coefficients, size_t count,
                      const float *direction) noexcept nogil:
    """Two sums, as each addition has to wait for the last one to the same sum."""
    cdef float even = 0, odd = 0
    cdef size_t i = 0
    while i + 1 < count:
        even += coefficients[i] * direction[features[i] >> WEIGHT_BITS]
        odd += coefficients[i + 1] * direction[features[i + 1] >> WEIGHT_BITS]
        i += 2
    if i < count:
        even += coefficients[i] * direction[features[i] >> WEIGHT_BITS]
    return even + odd


cdef inline uint64_t signed_order(float value) noexcept nogil:
    cdef uint32_t bits = float_bits(value)
    return <uint32_t>(~bits if bits >> 31 else bits | <uint32_t>0x80000000)
