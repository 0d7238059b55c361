"""Exhaustive term-at-a-time scoring, which adds each posting to its document's accumulator.

It takes one window of documents at a time, so that the accumulators stay in the L2 cache.
"""

cimport cython
from libc.float cimport FLT_MIN
from libc.string cimport memset

from asc_core.search.buffer cimport fixed
from asc_core.search.collector cimport Collector
from asc_core.search.offering cimport offer_hits
from asc_core.search.part cimport Part
from asc_core.search.rules cimport expires
from asc_core.search.terms cimport QueryTerms
from asc_core.simd.dispatch cimport chosen_kernels
from asc_core.simd.kernels cimport GROUP, ROW_STEP, WINDOW, prefetch
from asc_core.storage.postings cimport OCTET, Codes, round_up

cdef enum:
    HARVEST = 128  # octets that are scanned for hits before the threshold is read again


@cython.final
cdef class Taat(Algorithm):
    def __init__(self, Part part, QueryTerms terms, Collector collector):
        super().__init__(part, terms, collector)
        self.kernels = chosen_kernels()
        self.progress_buffer, self.buffers = Buffer(), []
        self.sums = <double *>fixed(self.buffers, WINDOW * OCTET * sizeof(double))
        self.row_items = <uint16_t *>fixed(self.buffers, WINDOW * sizeof(uint16_t))
        self.hits = <Hit *>fixed(self.buffers, HARVEST * OCTET * sizeof(Hit))

    cdef int reserve(self) except -1 nogil:
        self.progress = <Progress *>self.progress_buffer.reserve(
            self.terms.count * sizeof(Progress))
        return 0

    cdef void run(self) noexcept nogil:
        cdef size_t window, term, entries
        memset(self.progress, 0, self.terms.count * sizeof(Progress))
        for window in range(round_up(self.part.octets, WINDOW) // WINDOW):
            for term in range(self.terms.count):
                self.prefetch_term(min(term + 1, self.terms.count - 1), window)
                entries = self.add_term(self.terms.postings + term, self.progress + term, window)
                if expires(&self.rules, 1 + entries):
                    memset(self.sums, 0, WINDOW * OCTET * sizeof(double))  # for the next search
                    return
            self.harvest(window)
        self.scored.clusters, self.scored.segments = self.part.clusters, self.part.segments

    cdef size_t add_term(self, const Postings *postings, Progress *progress,
                         size_t window) noexcept nogil:
        """Adds the term's entries in the window to `sums`, and returns how many there were."""
        cdef const Codes *codes = &postings.octets
        cdef const uint16_t *items = self.row_items
        cdef const float *norms = postings.norms
        cdef size_t first = window * WINDOW, length = 0
        if codes.row != NULL:
            length = self.kernels.list_row(
                codes.row + first // 2,
                round_up(min(self.part.octets - first, <size_t>WINDOW), ROW_STEP), self.row_items)
        elif progress.piece < codes.piece_count and codes.pieces[progress.piece].window == window:
            items, length = codes.items + progress.cursor.entry, codes.pieces[progress.piece].length
            progress.piece += 1
        self.kernels.add_piece(&postings.weights, items, length, &progress.cursor,
                               norms + first * OCTET if norms != NULL else NULL, self.sums)
        return length

    cdef void prefetch_term(self, size_t term, size_t window) noexcept nogil:
        """Most pieces are too short for the hardware prefetcher to notice."""
        cdef const Postings *postings = self.terms.postings + term
        cdef EntryCursor cursor = self.progress[term].cursor
        prefetch_lines(postings.weights.groups + cursor.entry // GROUP)
        prefetch_lines(
            postings.weights.weights + <size_t>cursor.posting * postings.weights.bits // 8)
        if postings.octets.row != NULL:
            prefetch_lines(postings.octets.row + window * WINDOW // 2)
        else:
            prefetch_lines(postings.octets.items + cursor.entry)

    cdef void harvest(self, size_t window) noexcept nogil:
        """Offers the window's documents, and leaves their accumulators at zero."""
        cdef size_t found, first = window * WINDOW, end = min(first + WINDOW, self.part.octets)
        while first < end:
            found = self.kernels.drain(
                self.sums + first % WINDOW * OCTET, first, min(end - first, <size_t>HARVEST),
                max(self.collector.threshold, FLT_MIN), self.hits, &self.scored.documents)
            offer_hits(self.collector, self.hits, found, self.part.ranks, &self.allowed,
                       &self.rules)
            first += HARVEST


cdef inline void prefetch_lines(const void *start) noexcept nogil:
    cdef size_t offset
    for offset in range(0, 256, 64):
        prefetch(<const char *>start + offset)
