"""Splits documents into two groups of given sizes, each as alike as it can be made.

A round ranks the documents by how much better they fit the left group than the right, and cuts
the ranking. Under k-means the fit is the cosine to the group's centroid. Otherwise it is the
share of each term's weight that the group holds, as in recursive graph bisection, which lets a
rare term count as much as a common one.
"""

cimport cython
from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from asc_core.clustering.features cimport Features
from asc_core.ordering cimport float_bits, select
from asc_core.simd.kernels cimport prefetch

import numpy as np

cdef enum:
    ROUNDS = 12  # thirty tighten the bounds by under 1%
    SETTLED = 500  # stop once no more than one document in so many moves
    SMOOTHING = 256  # about two typical weights: one other document is weak evidence
    AHEAD = 8  # documents to prefetch

# Documents that move together can swap sides for ever, so staying put earns a growing bonus.
cdef double INERTIA = 0.02


cdef struct Mass:
    int64_t left
    int64_t right


@cython.final
cdef class Bisector:
    cdef Features features
    cdef bint kmeans
    cdef Mass *mass  # by term; all zero between splits
    cdef int64_t[:, ::1] mass_array
    cdef double left_square, right_square  # the squared lengths of the two sums

    def __init__(self, Features features, bint kmeans):
        self.features = features
        self.kmeans = kmeans
        self.mass_array = np.zeros((features.width + 1, 2), np.int64)
        self.mass = <Mass *>&self.mass_array[0, 0]

    def split(self, uint32_t[::1] documents, size_t cut):
        """Reorders `documents` so that the first `cut` are one group."""
        cdef size_t i, round_, count = documents.shape[0]
        cdef uint64_t[::1] keys = np.empty(count, np.uint64)
        cdef float[::1] pulls = np.empty(count, np.float32)
        cdef uint8_t[::1] is_left = (np.arange(count) < cut).view(np.uint8)
        with nogil:
            self.left_square = self.right_square = 0
            for i in range(count):
                self.add(documents[i], is_left[i], not is_left[i])
            for round_ in range(<size_t>ROUNDS):
                self.rank(documents, is_left, pulls, round_ * INERTIA, keys)
                select(&keys[0], count, cut)
                if self.move(documents, is_left, keys, cut) <= count // SETTLED:
                    break
            for i in range(count):
                self.add(documents[i], -is_left[i], is_left[i] - 1)
        np.asarray(documents)[:] = np.asarray(documents)[np.argsort(1 - np.asarray(is_left),
                                                                    kind="stable")]

    cdef void rank(self, const uint32_t[::1] documents, const uint8_t[::1] is_left,
                   float[::1] pulls, double inertia, uint64_t[::1] keys) noexcept nogil:
        cdef size_t i, count = documents.shape[0]
        cdef double bonus = 0
        cdef float pull
        cdef int64_t start
        for i in range(count):
            if i + AHEAD < count:
                start = self.features.offsets[documents[i + AHEAD]]
                prefetch(&self.features.weights[0] + start)
                prefetch(&self.features.terms[0] + start)
                prefetch(&self.features.terms[0] + start + 24)
            pulls[i] = self.pull_left(documents[i], is_left[i])
            bonus += fabs(pulls[i])
        bonus *= inertia / count
        for i in range(count):
            pull = pulls[i] + (bonus if is_left[i] else -bonus)
            keys[i] = <uint64_t>signed_order(pull) << 32 | i

    cdef inline float pull_left(self, uint32_t document, int64_t is_left) noexcept nogil:
        cdef float left, right, to_left = 0, to_right = 0
        cdef int64_t i, weight
        cdef Mass mass
        for i in range(self.features.offsets[document], self.features.offsets[document + 1]):
            weight = self.features.weights[i]
            mass = self.mass[self.features.terms[i]]
            # A document does not attract itself.
            left = mass.left - weight * is_left
            right = mass.right - weight * (1 - is_left)
            if self.kmeans:
                to_left += weight * left
                to_right += weight * right
            else:
                to_left += weight * (left - right) / (left + right + <int>SMOOTHING)
        if self.kmeans:
            return (to_left / sqrt(max(self.left_square, 1))
                    - to_right / sqrt(max(self.right_square, 1)))
        return to_left

    cdef size_t move(self, const uint32_t[::1] documents, uint8_t[::1] is_left,
                     const uint64_t[::1] keys, size_t cut) noexcept nogil:
        cdef size_t place, i, moved = 0
        cdef int step
        for place in range(<size_t>keys.shape[0]):
            i = <uint32_t>keys[place]
            step = <int>(place < cut) - is_left[i]
            if step:
                is_left[i] += step
                self.add(documents[i], step, -step)
                moved += 1
        return moved

    cdef inline void add(self, uint32_t document, int to_left, int to_right) noexcept nogil:
        cdef int64_t i, left, right
        cdef Mass *mass
        for i in range(self.features.offsets[document], self.features.offsets[document + 1]):
            mass = self.mass + self.features.terms[i]
            left = to_left * self.features.weights[i]
            right = to_right * self.features.weights[i]
            if self.kmeans:
                self.left_square += left * (2 * mass.left + left)
                self.right_square += right * (2 * mass.right + right)
            mass.left += left
            mass.right += right


cdef inline uint32_t signed_order(float value) noexcept nogil:
    cdef uint32_t bits = float_bits(value)
    return ~bits if bits >> 31 else bits | <uint32_t>0x80000000
