"""MaxScore (Turtle and Flood, 1995), a document at a time.

The lists are sorted by bound. The lowest ones, whose bounds sum to less than the threshold, are
non-essential: a document in those alone cannot be a hit. So only the essential lists supply
candidates, and a candidate is looked up in the others while it can still reach the threshold.
"""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from asc_core.ordering cimport float_bits, sort
from asc_core.search.allowed cimport allows, next_allowed
from asc_core.search.collector cimport MARGIN, Collector
from asc_core.search.derived cimport Derivation, Impacts
from asc_core.search.part cimport Part
from asc_core.search.rules cimport expires
from asc_core.search.terms cimport QueryTerms
from asc_core.storage.cursor cimport END, advance, seek


cdef class PlainImpacts(Derivation):
    """Each posting's BM25 impact. Computing them during a search adds a quarter to its time."""

    holds_bounds = False

    cdef size_t count

    cdef int take(self, const Impacts *impacts) except -1 nogil:
        cdef float *values = <float *>self.resize((self.count + impacts.count) * sizeof(float))
        memcpy(values + self.count, impacts.values, impacts.count * sizeof(float))
        self.count += impacts.count
        return 0


cdef class MaxScore(Traversal):
    derives = PlainImpacts

    def __init__(self, Part part, QueryTerms terms, Collector collector):
        super().__init__(part, terms, collector)
        self.ranked_buffer = Buffer()

    cdef int reserve(self) except -1 nogil:
        self.ranked = <Ranked *>self.ranked_buffer.reserve(self.terms.count * sizeof(Ranked))
        return Traversal.reserve(self)

    cdef void run(self) noexcept nogil:
        cdef size_t i
        self.open_lists()
        if self.derived != NULL:
            for i in range(self.terms.count):
                self.lists[i].impacts = <const float *>self.derived_for(i)
        self.rank_lists()
        self.traverse(END)

    cdef void rank_lists(self) noexcept nogil:
        """Sorts the lists into `ranked`, leaving out those whose bound is 0."""
        cdef size_t i, count = 0
        cdef double bound = 0
        cdef Term *term
        for i in range(self.terms.count):
            self.keys[count] = <uint64_t>float_bits(self.lists[i].bound) << 32 | i
            count += self.lists[i].bound > 0
        sort(self.keys, count)
        for i in range(count):
            term = self.lists + <uint32_t>self.keys[count - 1 - i]
            bound += term.bound
            self.ranked[i] = Ranked(term, bound)
        self.ranked_count = count

    cdef void traverse(self, uint32_t end) noexcept nogil:
        """Scores from the cursors' current slots up to the slot `end`."""
        cdef const Ranked *ranked = self.ranked
        cdef float threshold = self.collector.threshold
        cdef double total, least = threshold / self.rules.mu
        cdef size_t i, count = self.ranked_count
        cdef size_t essential = first_essential(ranked, count, 0, least)
        cdef uint32_t slot, following = END
        cdef Term *term
        for i in range(essential, count):
            following = min(following, ranked[i].term.cursor.slot)
        while following < end and not expires(&self.rules, count):
            slot, following, total = following, END, 0
            if not allows(&self.allowed, slot):
                slot = next_allowed(&self.allowed, slot)
                for i in range(essential, count):
                    following = min(following, self.pass_to(ranked[i].term, slot))
                continue
            for i in range(essential, count):
                term = ranked[i].term
                if term.cursor.slot == slot:
                    total += self.take(term)
                    advance(&term.cursor)
                following = min(following, term.cursor.slot)
            # Add the non-essential lists, highest first, while the document can still be a hit.
            i = essential
            while i and MARGIN * total + ranked[i - 1].bound_so_far >= least:
                i -= 1
                term = ranked[i].term
                seek(&term.cursor, slot)
                if term.cursor.slot == slot:
                    total += self.take(term)
            if i == 0:
                self.finish(slot, total)
                if self.collector.threshold != threshold:
                    threshold = self.collector.threshold
                    least = threshold / self.rules.mu
                    essential = first_essential(ranked, count, essential, least)
        if self.rules.mu < 1:
            self.collector.skip(min(least, ranked[count - 1].bound_so_far))


cdef inline size_t first_essential(const Ranked *ranked, size_t count, size_t first,
                                   double least) noexcept nogil:
    while first < count and ranked[first].bound_so_far < least:
        first += 1
    return first
