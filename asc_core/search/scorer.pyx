"""Scores chosen octets, and offers their documents to the collector.

Terms are added a few at a time, by descending weight in the query. Each term's true weights replace
its share of an octet's bound, so most octets fall below the threshold, and are dropped, long before
the last term.

Reaching a term's weights in an octet takes two dependent loads from memory. So a step goes in
stages (find the entries, resolve them to postings, add the weights), and each stage prefetches
for the next across all octets and terms.
"""

cimport cython
from libc.float cimport FLT_MIN
from libc.math cimport INFINITY
from libc.string cimport memset

from asc_core.search.buffer cimport fixed
from asc_core.search.collector cimport MARGIN
from asc_core.search.offering cimport offer_hits
from asc_core.search.rules cimport expires
from asc_core.simd.dispatch cimport chosen_kernels
from asc_core.simd.kernels cimport GROUP, WINDOW, list_key, lowest_bit, narrow, prefetch
from asc_core.storage.postings cimport CODES, OCTET, TOP_CODE, Piece, Postings, round_up

cdef enum:
    # Sifting after fewer terms, or fewer look-ups, costs more than it saves.
    MIN_TERMS_PER_STEP = 3
    MIN_LOOKUPS_PER_STEP = 32
    SEARCH_COST = 4  # a binary search for one octet costs as much as scanning this many items

cdef double[2] FIRST_SUMS = [-INFINITY, 0]


@cython.final
cdef class Scorer:
    def __init__(self, Part part, QueryTerms terms, Bounds bounds, Collector collector):
        self.part, self.terms, self.bounds, self.collector = part, terms, bounds, collector
        self.kernels = chosen_kernels()
        self.buffers = []
        self.batch.sums = <double *>fixed(self.buffers, BATCH * OCTET * sizeof(double))
        self.batch.octets = <uint32_t *>fixed(self.buffers, BATCH * sizeof(uint32_t))
        self.batch.unspent = <uint32_t *>fixed(self.buffers, BATCH * sizeof(uint32_t))
        self.refs = <EntryRef *>fixed(self.buffers, BATCH * MAX_TERMS_PER_STEP * sizeof(EntryRef))
        self.runs = <Run *>fixed(self.buffers, BATCH * sizeof(Run))
        cdef size_t targets_size = round_up(part.octets, WINDOW) * sizeof(int16_t)
        self.targets = <int16_t *>memset(fixed(self.buffers, targets_size), -1, targets_size)
        self.hits = <Hit *>fixed(self.buffers, BATCH * OCTET * sizeof(Hit))

    cdef void flush(self) noexcept nogil:
        cdef size_t last, first = 0
        memset(self.batch.sums, 0, self.batch.count * OCTET * sizeof(double))
        if self.allowed.masks != NULL:
            self.apply_masks()
        self.prefetch_norms()
        while self.batch.count:
            last = self.step_end(first)
            if expires(self.rules, self.batch.count * (last - first)):
                self.batch.count = 0
                return
            self.add_terms(first, last)
            if last == self.terms.count:
                self.harvest()
            else:
                if self.part.octets_per_segment > 1:
                    self.cap_unspent(last)
                self.sift()
            first = last

    cdef void prefetch_norms(self) noexcept nogil:
        cdef uint64_t fields = self.terms.text_fields
        cdef const float *norms
        cdef size_t i
        while fields:
            norms, fields = self.part.fields[lowest_bit(fields)].norms, fields & fields - 1
            for i in range(self.batch.count):
                prefetch(norms + <size_t>self.batch.octets[i] * OCTET)

    cdef void apply_masks(self) noexcept nogil:
        """Starts excluded documents' sums at -infinity, so that they never reach the threshold."""
        cdef size_t i, lane
        cdef unsigned mask
        for i in range(self.batch.count):
            mask = self.allowed.masks[self.batch.octets[i]]
            if mask != 0xff:
                for lane in range(<size_t>OCTET):
                    self.batch.sums[i * OCTET + lane] = FIRST_SUMS[mask >> lane & 1]

    cdef size_t step_end(self, size_t first) noexcept nogil:
        """Where the step from term `first` ends. Steps grow, as later ones drop fewer octets."""
        cdef size_t step = max(first // 2, MIN_LOOKUPS_PER_STEP // self.batch.count,
                               <size_t>MIN_TERMS_PER_STEP)
        return min(first + min(step, <size_t>MAX_TERMS_PER_STEP), self.terms.count)

    cdef void add_terms(self, size_t first, size_t last) noexcept nogil:
        cdef const Postings *postings = self.terms.postings + first
        cdef EntryRef *refs[MAX_TERMS_PER_STEP + 1]
        cdef size_t term, i, found
        refs[0] = self.refs
        self.split_by_window()
        for term in range(last - first):
            found = self.find(&postings[term].octets, refs[term])
            for i in range(found):
                prefetch(postings[term].weights.groups + refs[term][i].at // GROUP)
            refs[term + 1] = refs[term] + found
        self.mark_targets(False)
        for term in range(last - first):
            self.kernels.resolve(&postings[term].weights,
                                 self.bounds.shares + CODES * (first + term), refs[term],
                                 refs[term + 1] - refs[term], self.batch.unspent)
        for term in range(last - first):
            self.kernels.add_weights(&postings[term].weights, refs[term],
                                     refs[term + 1] - refs[term], postings[term].norms,
                                     &self.batch)

    cdef void split_by_window(self) noexcept nogil:
        cdef const uint32_t *octets = self.batch.octets
        cdef Run *run = self.runs
        cdef size_t i
        for i in range(self.batch.count):
            run[0] = Run(octets[i] // WINDOW, i + 1)
            run += octets[i] // WINDOW != octets[i + 1] // WINDOW or i + 1 == self.batch.count
        self.run_count = run - self.runs

    cdef void mark_targets(self, bint marked) noexcept nogil:
        cdef size_t i
        if marked != self.targets_marked:
            for i in range(self.batch.count):
                self.targets[self.batch.octets[i]] = i if marked else -1
            self.targets_marked = marked

    cdef size_t find(self, const Codes *codes, EntryRef *refs) noexcept nogil:
        cdef const uint32_t *octets = self.batch.octets
        cdef const Piece *piece = codes.pieces
        cdef const Piece *end = piece + codes.piece_count
        cdef size_t i, first, last = 0, found = 0
        cdef uint32_t entry = 0
        if codes.row != NULL:
            return self.kernels.find_in_row(codes.row, codes.ranks, octets, self.batch.count, refs)
        for i in range(self.run_count):
            first, last = last, self.runs[i].end
            while piece != end and piece.window < self.runs[i].window:
                entry += piece.length
                piece += 1
            if piece == end or piece.window != self.runs[i].window:
                continue
            if piece.length < SEARCH_COST * (last - first):
                found += self.scan_piece(codes.items + entry, piece.length, entry, first, last,
                                         refs + found)
            else:
                found += self.kernels.find_in_list(codes.items + entry, piece.length, entry,
                                                   octets, first, last, refs + found)
        return found

    cdef size_t scan_piece(self, const uint16_t *items, size_t length, uint32_t entry,
                           size_t first, size_t last, EntryRef *refs) noexcept nogil:
        """As find_in_list, but scans the piece and looks each item up in `targets`."""
        cdef const uint32_t *octets = self.batch.octets
        cdef const int16_t *targets = self.targets + octets[first] // WINDOW * WINDOW
        cdef uint16_t item, end = list_key(octets[last - 1]) | TOP_CODE
        cdef int16_t target
        cdef size_t i, found = 0
        self.mark_targets(True)
        for i in range(narrow(items, length, list_key(octets[first]), 1), length):
            item = items[i]
            if item > end:
                break
            target = targets[item >> 4]
            refs[found] = EntryRef(entry + i, target, item & TOP_CODE)
            found += target >= 0
        return found

    cdef void cap_unspent(self, size_t first) noexcept nogil:
        """Caps `unspent` at the summed maxima of the terms from `first` on, as MaxScore does.
        Without the cap, the bound of a segment of several octets would fall too slowly."""
        cdef uint32_t most = self.bounds.most_of(first, self.terms.count)
        cdef size_t i
        for i in range(self.batch.count):
            self.batch.unspent[i] = min(self.batch.unspent[i], most)

    cdef void sift(self) noexcept nogil:
        """Drops the octets whose bound has fallen below θ/η.

        `unspent` starts as the segment's bound, and each term subtracts its share in the octet. An
        octet's share never exceeds its segment's, so what remains still bounds the other terms.
        """
        cdef double least = self.collector.threshold / self.eta
        cdef size_t before = self.batch.count
        self.kernels.sift(&self.batch, self.bounds.unit, least / MARGIN)
        if self.eta < 1 and self.batch.count < before:
            self.collector.skip(min(least, self.bounds.highest * self.bounds.unit))

    cdef void harvest(self) noexcept nogil:
        cdef float least = max(self.collector.threshold, FLT_MIN)  # a score of 0 is no match
        cdef size_t found
        found = self.kernels.harvest(&self.batch, least, self.hits, &self.documents_scored)
        offer_hits(self.collector, self.hits, found, self.part.ranks, &self.allowed, self.rules)
        self.batch.count = 0
