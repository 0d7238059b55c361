"""Splits documents into two groups of given sizes, keeping similar documents together.

A round ranks the documents by how much better they fit the left group than the right, and cuts
the ranking. Under k-means the fit is the cosine to the group's centroid. Otherwise it is the
share of each term's weight that the group holds, as in recursive graph bisection, which lets a
rare term count as much as a common one. Either way the difference is one sparse dot product.
"""

cimport cython
from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from asc_core.clustering.features cimport Features
from asc_core.ordering cimport float_bits, select

import numpy as np

cdef enum:
    ROUNDS = 12  # thirty tighten the bounds by under 1%
    SETTLED = 500  # stop once a round moves at most one document in 500
    SMOOTHING = 256  # about two typical weights: one other document is weak evidence

# Documents that move together can swap sides for ever, so staying put earns a growing bonus.
cdef double INERTIA = 0.02


cdef struct Item:
    uint32_t term
    float coefficient


@cython.final
cdef class Bisector:
    cdef Features features
    cdef bint kmeans
    cdef int64_t[::1] mass  # each term's total weight, by its number in the part; 0 between splits
    cdef uint32_t[::1] local_numbers
    # A compact copy of the documents being split, with their terms renumbered from 0, so that the
    # rounds stay in a small, contiguous piece of memory.
    cdef int64_t[::1] offsets
    cdef Item[::1] items
    cdef uint8_t[::1] weights, is_left
    cdef float[::1] self_pulls, pulls
    cdef size_t terms
    cdef double[::1] totals, lefts  # by local term: its weight in both groups, and in the left
    cdef float[::1] direction

    def __init__(self, Features features, bint kmeans):
        self.features = features
        self.kmeans = kmeans
        self.mass = np.zeros(features.width, np.int64)
        self.local_numbers = np.zeros(features.width, np.uint32)

    def split(self, uint32_t[::1] documents, size_t cut):
        """Reorders `documents` so that the first `cut` are one group."""
        cdef size_t round_, count = documents.shape[0]
        cdef uint64_t[::1] keys = np.empty(count, np.uint64)
        self.allocate(count, self.features.size_of(documents))
        self.is_left = is_left = (np.arange(count) < cut).view(np.uint8)
        with nogil:
            self.copy(documents)
            for round_ in range(<size_t>ROUNDS):
                self.rank(round_ * INERTIA, keys)
                select(&keys[0], count, cut)
                if self.move(keys, cut) <= count // SETTLED:
                    break
        order = np.asarray(documents)
        order[:] = order[np.argsort(1 - is_left, kind="stable")]

    cdef allocate(self, size_t documents, size_t items):
        self.offsets = np.zeros(documents + 1, np.int64)
        self.items = np.empty(items + 1, [("term", "u4"), ("coefficient", "f4")])
        self.weights = np.empty(items, np.uint8)
        self.self_pulls, self.pulls = np.zeros((2, documents), np.float32)
        self.totals, self.lefts = np.zeros((2, min(items, self.features.width) + 1))
        self.direction = np.empty(len(self.totals), np.float32)

    cdef void copy(self, const uint32_t[::1] documents) noexcept nogil:
        cdef const uint32_t *terms = &self.features.terms[0]
        cdef const uint8_t *weights = &self.features.weights[0]
        cdef int64_t i, at = 0
        cdef Py_ssize_t d
        for d in range(documents.shape[0]):
            self.features.prefetch_rows(documents, d)
            for i in range(self.features.offsets[documents[d]],
                           self.features.offsets[documents[d] + 1]):
                self.items[at].term, self.weights[at] = terms[i], weights[i]
                self.mass[terms[i]] += weights[i]
                at += 1
            self.offsets[d + 1] = at
        self.terms = 0
        for d in range(documents.shape[0]):
            for i in range(self.offsets[d], self.offsets[d + 1]):
                self.localise(&self.items[i], self.weights[i])
                self.self_pulls[d] += self.items[i].coefficient * self.weights[i]
                self.lefts[self.items[i].term] += self.is_left[d] * self.weights[i]

    cdef inline void localise(self, Item *item, float weight) noexcept nogil:
        if self.mass[item.term]:
            self.local_numbers[item.term] = self.terms
            self.totals[self.terms] = self.mass[item.term]
            self.mass[item.term] = 0
            self.terms += 1
        item.term = self.local_numbers[item.term]
        item.coefficient = weight
        if not self.kmeans:
            item.coefficient /= <float>self.totals[item.term] - weight + <int>SMOOTHING

    cdef void rank(self, double inertia, uint64_t[::1] keys) noexcept nogil:
        cdef double left_scale = 1, right_scale = 1, bonus = 0
        cdef size_t i, count = keys.shape[0]
        if self.kmeans:
            left_scale, right_scale = self.inverse_lengths()
        for i in range(self.terms):
            self.direction[i] = (self.lefts[i] * left_scale
                                 - (self.totals[i] - self.lefts[i]) * right_scale)
        for i in range(count):
            # A document does not attract itself.
            self.pulls[i] = dot(&self.items[self.offsets[i]], self.offsets[i + 1] - self.offsets[i],
                                &self.direction[0])
            self.pulls[i] -= self.self_pulls[i] * (left_scale if self.is_left[i] else -right_scale)
            bonus += fabs(self.pulls[i])
        bonus *= inertia / count
        for i in range(count):
            keys[i] = signed_order(self.pulls[i] + (bonus if self.is_left[i] else -bonus)) << 32 | i

    cdef (double, double) inverse_lengths(self) noexcept nogil:
        cdef double left = 1, right = 1
        cdef size_t i
        for i in range(self.terms):
            left += self.lefts[i] ** 2
            right += (self.totals[i] - self.lefts[i]) ** 2
        return 1 / sqrt(left), 1 / sqrt(right)

    cdef size_t move(self, const uint64_t[::1] keys, size_t cut) noexcept nogil:
        cdef size_t rank, d, moved = 0
        cdef int64_t i
        cdef int step
        for rank in range(<size_t>keys.shape[0]):
            d = <uint32_t>keys[rank]
            step = <int>(rank < cut) - self.is_left[d]
            if step:
                self.is_left[d] += step
                for i in range(self.offsets[d], self.offsets[d + 1]):
                    self.lefts[self.items[i].term] += step * self.weights[i]
                moved += 1
        return moved


cdef inline float dot(const Item *items, size_t count, const float *direction) noexcept nogil:
    cdef float total = 0
    cdef size_t i
    for i in range(count):
        total += items[i].coefficient * direction[items[i].term]
    return total


cdef inline uint64_t signed_order(float value) noexcept nogil:
    cdef uint32_t bits = float_bits(value)
    return <uint32_t>(~bits if bits >> 31 else bits | <uint32_t>0x80000000)
