"""Scores chosen octets in full, and offers their documents to the collector.

Reaching a term's weights in an octet takes two dependent loads from memory. So a batch goes in
stages (find the entries, resolve them to postings, add the weights), and each stage prefetches
for the next across all octets and terms.
"""

cimport cython

from asc_core.simd.dispatch cimport chosen_kernels
from asc_core.simd.kernels cimport GROUP, WINDOW, prefetch
from asc_core.storage.postings cimport OCTET, Codes, Piece


@cython.final
cdef class Scorer:
    def __init__(self, Part part, QueryTerms terms, Collector collector):
        self.part, self.terms, self.collector = part, terms, collector
        self.kernels = chosen_kernels()
        self.sums_buffer, self.matches_buffer, self.hits_buffer = Buffer(), Buffer(), Buffer()
        self.sums = <double *>self.sums_buffer.reserve(BATCH * OCTET * sizeof(double))
        self.matches = <Match *>self.matches_buffer.reserve(BATCH * TERMS_AT_ONCE * sizeof(Match))
        self.hits = <Hit *>self.hits_buffer.reserve(BATCH * OCTET * sizeof(Hit))

    cdef void flush(self) noexcept nogil:
        cdef size_t i, found, first = 0
        if self.count == 0:
            return
        for i in range(self.count):
            prefetch(self.part.ranks + <size_t>self.octets[i] * OCTET)
            if self.part.norms != NULL:
                prefetch(self.part.norms + <size_t>self.octets[i] * OCTET)
        while first < self.terms.count:
            self.add_terms(self.terms.postings + first,
                           min(self.terms.count - first, <size_t>TERMS_AT_ONCE))
            first += TERMS_AT_ONCE
        found = self.kernels.harvest(self.sums, self.octets, self.count, self.collector.threshold,
                                     self.hits, &self.documents_scored)
        for i in range(found):
            self.collector.offer(self.hits[i].score, self.part.ranks[self.hits[i].slot])
        self.count = 0

    cdef void add_terms(self, const Postings *postings, size_t count) noexcept nogil:
        cdef Match *matches[TERMS_AT_ONCE + 1]
        cdef size_t term, i, found
        matches[0] = self.matches
        for term in range(count):
            found = self.find(postings + term, matches[term])
            for i in range(found):
                prefetch(postings[term].weights.groups + matches[term][i].at // GROUP)
            matches[term + 1] = matches[term] + found
        for term in range(count):
            self.kernels.resolve(&postings[term].weights, matches[term],
                                 matches[term + 1] - matches[term])
        for term in range(count):
            self.kernels.add_weights(&postings[term].weights, matches[term],
                                     matches[term + 1] - matches[term], self.part.norms,
                                     self.octets, self.sums)

    cdef size_t find(self, const Postings *postings, Match *matches) noexcept nogil:
        cdef const Codes *codes = &postings.octets
        if codes.row != NULL:
            return self.kernels.find_in_row(codes.row, codes.ranks, self.octets, self.count,
                                            matches)
        cdef size_t i, first, last = 0, found = 0
        cdef uint32_t entry = 0
        cdef Piece piece
        for i in range(codes.piece_count):
            piece = codes.pieces[i]
            while last < self.count and self.octets[last] // WINDOW < piece.window:
                last += 1
            first = last
            while last < self.count and self.octets[last] // WINDOW == piece.window:
                last += 1
            if last > first:
                found += self.kernels.find_in_list(codes.items + entry, piece.length, entry,
                                                   self.octets, first, last, matches + found)
            entry += piece.length
        return found
