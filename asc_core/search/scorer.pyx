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
from libc.string cimport memcpy, memset

from asc_core.search.buffer cimport fixed
from asc_core.search.collector cimport MARGIN
from asc_core.search.offering cimport offer_hits
from asc_core.search.rules cimport expires
from asc_core.simd.dispatch cimport chosen_kernels
from asc_core.simd.kernels cimport GROUP, SLACK, list_key, lowest_bit, narrow, prefetch
from asc_core.storage.postings cimport CODES, OCTET, TOP_CODE, Codes

cdef enum:
    # Sifting after fewer terms, or fewer look-ups, costs more than it saves.
    MIN_TERMS_PER_STEP = 3
    MIN_LOOKUPS_PER_STEP = 32
    SEARCH_COST = 6  # a binary search for one octet costs as much as scanning this many items

cdef size_t SLACK_REFS = SLACK // sizeof(EntryRef)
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
        self.refs = <EntryRef *>fixed(
            self.buffers, (BATCH + SLACK_REFS) * MAX_TERMS_PER_STEP * sizeof(EntryRef))
        memset(self.targets, -1, sizeof(self.targets))
        self.hits = <Hit *>fixed(self.buffers, BATCH * OCTET * sizeof(Hit))

    cdef size_t add_segments(self, const uint32_t *segments, size_t count) noexcept nogil:
        """Queues the first of these segments, and more while the batch has room. Says how many."""
        cdef const uint16_t *bounds = self.bounds.segments
        cdef uint32_t octet, octets = self.part.octets_per_segment
        cdef size_t i, first = self.batch.count
        if octets > 1:
            for octet in range(segments[0] * octets, (segments[0] + 1) * octets):
                self.add(octet, bounds[segments[0]])
            return 1
        count = min(count, BATCH - first)
        memcpy(self.batch.octets + first, segments, count * sizeof(uint32_t))
        for i in range(count):
            self.batch.unspent[first + i] = bounds[segments[i]]
        self.batch.count += count
        if self.batch.count == BATCH:
            self.flush()
        return count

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
        """Where the step from term `first` ends. Steps grow, as later ones drop fewer octets.

        Sifting drops nothing without a threshold, and saves too little before a short last step.
        """
        cdef size_t step = max(first // 2, MIN_LOOKUPS_PER_STEP // self.batch.count,
                               <size_t>MIN_TERMS_PER_STEP)
        if self.collector.threshold == 0 or first + step + MIN_TERMS_PER_STEP > self.terms.count:
            step = MAX_TERMS_PER_STEP
        return min(first + min(step, <size_t>MAX_TERMS_PER_STEP), self.terms.count)

    cdef void add_terms(self, size_t first, size_t last) noexcept nogil:
        cdef const Postings *postings = self.terms.postings + first
        cdef Found found[MAX_TERMS_PER_STEP]
        cdef size_t term, i, count = last - first
        self.find(postings, count, found)
        for term in range(count):
            for i in range(found[term].count):
                prefetch(postings[term].weights.groups + found[term].refs[i].at // GROUP)
        for term in range(count):
            self.kernels.resolve(&postings[term].weights,
                                 self.bounds.shares + CODES * (first + term), found[term].refs,
                                 found[term].count, self.batch.unspent)
        for term in range(count):
            self.kernels.add_weights(&postings[term].weights, found[term].refs, found[term].count,
                                     postings[term].norms, &self.batch)

    cdef void find(self, const Postings *postings, size_t terms, Found *found) noexcept nogil:
        """Finds each term's entries in the batch's octets."""
        cdef ListSearch searches[MAX_TERMS_PER_STEP]
        cdef const Codes *codes
        cdef size_t term, last, first = 0, lists = 0
        for term in range(terms):
            codes = &postings[term].octets
            found[term] = Found(self.refs + term * (self.batch.count + SLACK_REFS), 0)
            if codes.row != NULL:
                found[term].count = self.kernels.find_in_row(
                    codes.row, codes.ranks, self.batch.octets, self.batch.count, found[term].refs)
            else:
                searches[lists] = ListSearch(codes.pieces, codes.pieces + codes.piece_count,
                                             codes.items, 0, found + term)
                lists += 1
        while lists and first < self.batch.count:
            last = self.window_end(first)
            self.find_in_window(searches, lists, first, last)
            first = last

    cdef size_t window_end(self, size_t first) noexcept nogil:
        """The index of the batch's first octet in a later window than the one at `first`."""
        cdef const uint32_t *octets = self.batch.octets
        cdef size_t last = first + 1, end = (octets[first] // WINDOW + 1) * WINDOW
        while last < self.batch.count and octets[last] < end:
            last += 1
        return last

    cdef void find_in_window(self, ListSearch *searches, size_t lists, size_t first,
                             size_t last) noexcept nogil:
        """Finds the lists' entries in the batch's octets from `first` up to `last`."""
        cdef size_t i, length, window = self.batch.octets[first] // WINDOW
        cdef bint is_marked = False
        cdef ListSearch *search
        cdef EntryRef *refs
        for i in range(lists):
            search = searches + i
            if not reaches_window(search, window):
                continue
            length, refs = search.piece.length, search.found.refs + search.found.count
            if length >= SEARCH_COST * (last - first):
                search.found.count += self.kernels.find_in_list(
                    search.items + search.entry, length, search.entry, self.batch.octets, first,
                    last, refs)
                continue
            if not is_marked:
                self.mark_targets(first, last, True)
                is_marked = True
            search.found.count += self.scan_piece(search, first, last, refs)
        if is_marked:
            self.mark_targets(first, last, False)

    cdef void mark_targets(self, size_t first, size_t last, bint marked) noexcept nogil:
        cdef size_t i
        for i in range(first, last):
            self.targets[self.batch.octets[i] % WINDOW] = i if marked else -1

    cdef size_t scan_piece(self, const ListSearch *search, size_t first, size_t last,
                           EntryRef *refs) noexcept nogil:
        """As find_in_list, but scans the piece and looks each item up in `targets`."""
        cdef const uint16_t *items = search.items
        cdef const int16_t *targets = self.targets
        cdef size_t i, start = search.entry, end = start + search.piece.length, found = 0
        # Only the batch's first and last windows can be partly outside it.
        if last == self.batch.count:
            end = start + 1 + narrow(items + start, end - start,
                                     list_key(self.batch.octets[last - 1]), 1)
        if first == 0:
            start += narrow(items + start, end - start, list_key(self.batch.octets[0]), 1)
        for i in range(start, end):
            refs[found].at = i
            found += targets[items[i] >> 4] >= 0
        for i in range(found):
            refs[i].target = targets[items[refs[i].at] >> 4]
            refs[i].tag = items[refs[i].at] & TOP_CODE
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


cdef inline bint reaches_window(ListSearch *search, size_t window) noexcept nogil:
    """Moves on to the window's piece, and says whether the list has one."""
    while search.piece != search.end and search.piece.window < window:
        search.entry += search.piece.length
        search.piece += 1
    return search.piece != search.end and search.piece.window == window
