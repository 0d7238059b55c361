"""Orders a neighbourhood from the bottom up: documents into pairs, pairs into fours, and so on.

A group's vector is the termwise maximum of its members', which is what a bound sums. Two groups'
overlap is the sum, over the terms that they share, of the smaller weight. Joining them lowers the
total of all maxima by that overlap, so the pairs that overlap most are joined first.
"""

cimport cython
from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from asc_core.clustering.piece cimport WEIGHT_BITS, WEIGHT_MASK, Piece

import numpy as np

cdef enum:
    # A term in at least one group in 12 has a column with a weight for every group. Vector
    # instructions add up a column sooner than a list that is a twelfth as long.
    DENSITY = 12
    LEAST_DENSE = 8  # groups with the term; a column of fewer is not worth setting up
    COLUMNS_AT_ONCE = 256  # so many 8-bit weights fit a 16-bit sum
    TILE = 16  # overlaps in a cache line


cdef struct Item:
    uint32_t key  # a term in a group's vector, or a group in a term's list
    int32_t weight


cdef struct Term:
    uint32_t groups  # how many have it
    uint32_t start  # of its list or its column
    uint32_t length  # of its list so far


@cython.final
cdef class Pairer:
    cdef Piece piece
    cdef uint32_t[::1] members  # the piece's documents, group by group
    cdef uint8_t[::1] maxima  # by term; all zero between uses
    cdef Term[::1] terms
    cdef Item[::1] vectors, lists
    cdef int16_t[::1] columns
    cdef uint16_t[::1] sums
    cdef uint32_t[::1] vector_starts, chain, sequence
    cdef int32_t[::1] overlaps, unpaired
    cdef size_t stride  # from one row of `overlaps` to the next

    def __init__(self, Piece piece):
        cdef size_t groups = len(piece), items = piece.features.shape[0] + 1
        self.piece, self.members = piece, np.arange(groups, dtype=np.uint32)
        self.maxima = np.zeros(piece.terms, np.uint8)
        self.terms = np.empty(piece.terms, [(name, "u4") for name in ("groups", "start", "length")])
        self.vectors, self.lists = np.empty((2, items), [("key", "u4"), ("weight", "i4")])
        self.columns, self.sums = np.empty(DENSITY * items, np.int16), np.zeros(groups, np.uint16)
        self.vector_starts, self.chain, self.sequence = np.empty((3, groups + 1), np.uint32)
        self.unpaired = np.empty(groups, np.int32)
        self.overlaps = np.empty(groups * (groups + TILE), np.int32)

    def arrange(self):
        cdef size_t size = 1, groups = self.members.shape[0]
        members, documents = np.asarray(self.members), self.piece.documents
        while groups > 2:
            # At a power of two apart, the rows would compete for a few sets of the cache.
            self.stride = groups + TILE
            with nogil:
                self.merge_vectors(size, groups)
                self.reserve_lists(groups)
                self.measure_overlaps(groups)
                self.mirror_overlaps(groups)
                self.pair(groups)
            # Documents beyond the last whole group stay at the end.
            whole = members[:groups * size].reshape(groups, size)
            whole[:] = whole[self.sequence[:groups]]
            size *= 2
            groups //= 2
        documents[:] = documents[members]

    cdef void merge_vectors(self, size_t size, size_t groups) noexcept nogil:
        cdef size_t group, j, count = 0
        cdef uint8_t *maxima = &self.maxima[0]
        cdef Item *vectors = &self.vectors[0]
        cdef uint32_t document, feature, term
        cdef uint8_t most
        for group in range(groups):
            self.vector_starts[group] = count
            for document in (&self.members[0])[group * size:(group + 1) * size]:
                for feature in self.piece.start[self.piece.offsets[document]:
                                                self.piece.offsets[document + 1]]:
                    term = vectors[count].key = feature >> WEIGHT_BITS
                    most = maxima[term]
                    count += most == 0
                    maxima[term] = max(most, feature & WEIGHT_MASK)
            for j in range(self.vector_starts[group], count):
                vectors[j].weight = maxima[vectors[j].key]
                maxima[vectors[j].key] = 0
        self.vector_starts[groups] = count

    cdef void reserve_lists(self, size_t groups) noexcept nogil:
        cdef uint32_t listed = 0, in_columns = 0
        cdef Term *term
        cdef size_t i
        memset(&self.terms[0], 0, self.piece.terms * sizeof(Term))
        for i in range(self.vector_starts[groups]):
            self.terms[self.vectors[i].key].groups += 1
        for i in range(self.piece.terms):
            term = &self.terms[i]
            if has_column(term, groups):
                term.start, in_columns = in_columns, in_columns + groups
            else:
                term.start, listed = listed, listed + term.groups
        memset(&self.columns[0], 0, in_columns * sizeof(int16_t))

    cdef void measure_overlaps(self, size_t groups) noexcept nogil:
        """Measures each group against the earlier ones, and then enters it in its terms' lists."""
        cdef size_t group, i, columns
        cdef int32_t *row
        cdef Term *term
        cdef Item item, earlier
        for group in range(groups):
            row, columns = &self.overlaps[group * self.stride], 0
            memset(row, 0, (group + 1) * sizeof(int32_t))
            for i in range(self.vector_starts[group], self.vector_starts[group + 1]):
                item = self.vectors[i]
                term = &self.terms[item.key]
                if has_column(term, groups):
                    add_column(&self.sums[0], &self.columns[term.start], item.weight, group)
                    self.columns[term.start + group] = item.weight
                    columns += 1
                    if columns % COLUMNS_AT_ONCE == 0:
                        move_sums(row, &self.sums[0], group)
                else:
                    for earlier in (&self.lists[term.start])[:term.length]:
                        row[earlier.key] += min(item.weight, earlier.weight)
                    self.lists[term.start + term.length] = Item(group, item.weight)
                    term.length += 1
            move_sums(row, &self.sums[0], group)

    cdef void mirror_overlaps(self, size_t groups) noexcept nogil:
        cdef int32_t *overlaps = &self.overlaps[0]
        cdef size_t tile, end, earlier, later, stride = self.stride
        for tile in range((groups + TILE - 1) // TILE):
            end = min((tile + 1) * TILE, groups)
            for earlier in range(end):
                for later in range(max(tile * TILE, earlier), end):
                    overlaps[earlier * stride + later] = overlaps[later * stride + earlier]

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
            row = &self.overlaps[top * self.stride]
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


cdef inline bint has_column(const Term *term, size_t groups) noexcept nogil:
    return term.groups >= LEAST_DENSE and term.groups * DENSITY >= groups


cdef inline void add_column(uint16_t *sums, const int16_t *column, int16_t weight,
                            size_t count) noexcept nogil:
    cdef size_t i
    for i in range(count):
        sums[i] += min(weight, column[i])


cdef inline void move_sums(int32_t *row, uint16_t *sums, size_t count) noexcept nogil:
    cdef size_t i
    for i in range(count):
        row[i] += sums[i]
        sums[i] = 0
