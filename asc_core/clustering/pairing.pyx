"""Orders a neighbourhood from the bottom up: documents into pairs, pairs into fours, and so on.

A group's vector is the termwise maximum of its members', which is what a bound sums. Two groups'
overlap is the sum, over the terms that they share, of the smaller weight. Joining them lowers the
total of all maxima by that overlap, so the pairs that overlap most are joined first.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from asc_core.clustering.features cimport Features

import numpy as np


cdef struct Item:
    uint32_t key  # a term in a group's vector, or a group in a term's list
    int32_t weight


@cython.final
cdef class Pairer:
    cdef Features features
    # By term; all zero between uses.
    cdef uint8_t[::1] maxima
    cdef uint32_t[::1] list_lengths, list_starts
    # For the current neighbourhood.
    cdef Item[::1] vectors, lists
    cdef uint32_t[::1] vector_starts, chain, sequence
    cdef int32_t[::1] overlaps, unpaired

    def __init__(self, Features features):
        self.features = features
        self.maxima = np.zeros(features.width, np.uint8)
        self.list_lengths, self.list_starts = np.zeros((2, features.width), np.uint32)

    def arrange(self, uint32_t[::1] documents):
        cdef size_t size = 1, groups = documents.shape[0]
        order, items = np.asarray(documents), self.features.size_of(documents) + 1
        self.vectors, self.lists = np.empty((2, items), [("key", "u4"), ("weight", "i4")])
        self.vector_starts, self.chain, self.sequence = np.empty((3, groups + 1), np.uint32)
        self.unpaired = np.empty(groups, np.int32)
        self.overlaps = np.empty(groups * groups, np.int32)
        while groups > 2:
            with nogil:
                self.merge_vectors(documents, size, groups)
                self.measure_overlaps(groups)
                self.pair(groups)
            # Documents beyond the last whole group stay at the end.
            whole = order[:groups * size].reshape(groups, size)
            whole[:] = whole[self.sequence[:groups]]
            size *= 2
            groups //= 2

    cdef void merge_vectors(self, const uint32_t[::1] documents, size_t size,
                            size_t groups) noexcept nogil:
        cdef size_t group, member, j, count = 0
        cdef uint32_t term
        cdef int64_t i
        for group in range(groups):
            self.vector_starts[group] = count
            for member in range(group * size, (group + 1) * size):
                self.features.prefetch_rows(documents, member)
                for i in range(self.features.offsets[documents[member]],
                               self.features.offsets[documents[member] + 1]):
                    term = self.features.terms[i]
                    self.vectors[count].key = term
                    count += self.maxima[term] == 0
                    self.maxima[term] = max(self.maxima[term], self.features.weights[i])
            for j in range(self.vector_starts[group], count):
                self.vectors[j].weight = self.maxima[self.vectors[j].key]
                self.maxima[self.vectors[j].key] = 0
        self.vector_starts[groups] = count

    cdef void reserve_lists(self, size_t items) noexcept nogil:
        cdef uint32_t term, reserved = 0
        cdef size_t i
        for i in range(items):
            self.list_lengths[self.vectors[i].key] += 1
        for i in range(items):
            term = self.vectors[i].key
            if self.list_lengths[term]:
                self.list_starts[term] = reserved
                reserved += self.list_lengths[term]
                self.list_lengths[term] = 0

    cdef void measure_overlaps(self, size_t groups) noexcept nogil:
        """Fills `overlaps` through inverted lists, to which each group is added after its turn."""
        cdef size_t group, i, j, length
        cdef int32_t *row
        cdef Item *earlier
        cdef Item item
        self.reserve_lists(self.vector_starts[groups])
        for group in range(groups):
            row = &self.overlaps[group * groups]
            memset(row, 0, (group + 1) * sizeof(int32_t))
            for i in range(self.vector_starts[group], self.vector_starts[group + 1]):
                item = self.vectors[i]
                earlier = &self.lists[self.list_starts[item.key]]
                length = self.list_lengths[item.key]
                for j in range(length):
                    row[earlier[j].key] += min(item.weight, earlier[j].weight)
                earlier[length] = Item(group, item.weight)
                self.list_lengths[item.key] += 1
            for j in range(group):
                self.overlaps[j * groups + group] = row[j]
        for i in range(self.vector_starts[groups]):
            self.list_lengths[self.vectors[i].key] = 0

    cdef void pair(self, size_t groups) noexcept nogil:
        """Pairs greedily in quadratic time, following nearest neighbours until two are mutual."""
        cdef size_t depth = 0, placed = 0, seed = 0
        cdef uint32_t top, nearest
        cdef const int32_t *row
        self.unpaired[:groups] = -1  # all bits set, so that `nearest` can use it as a mask
        while placed < groups:
            if depth == 0:
                while not self.unpaired[seed]:
                    seed += 1
                self.chain[0] = seed
                depth = 1
            top = self.chain[depth - 1]
            self.unpaired[top] = 0
            self.sequence[placed] = top
            if placed + 1 == groups:
                return
            row = &self.overlaps[top * groups]
            nearest = self.nearest(row, groups)
            if depth > 1 and row[self.chain[depth - 2]] == row[nearest]:
                self.sequence[placed + 1] = self.chain[depth - 2]
                self.unpaired[self.chain[depth - 2]] = 0
                placed += 2
                depth -= 2
            else:
                self.unpaired[top] = -1
                self.chain[depth] = nearest
                depth += 1

    cdef inline uint32_t nearest(self, const int32_t *row, size_t groups) noexcept nogil:
        cdef const int32_t *unpaired = &self.unpaired[0]
        cdef int32_t best = 0
        cdef size_t i
        for i in range(groups):
            best = max(best, row[i] & unpaired[i])
        i = 0
        while not (row[i] == best and unpaired[i]):
            i += 1
        return i
