"""Counts a part's matches: the documents that would be hits at an unlimited k.

Those are the allowed documents that have any of the query's terms. So no weight is read and nothing
is scored: the terms' masks are united, eight documents at a time.
"""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from asc_core.search.allowed cimport confirms
from asc_core.search.marker cimport Entries, intersect
from asc_core.search.part cimport Part
from asc_core.search.rules cimport expires
from asc_core.simd.kernels cimport WINDOW, load64, lowest_bit
from asc_core.storage.postings cimport OCTET, count_bits, round_up
from asc_core.storage.value_sets cimport NO_VALUES, Link, ValueSets

from asc_contract.limits import MAX_FACET_VALUES

cdef enum:
    WORD_OCTETS = 8
    WORD_SLOTS = 64
    SETS_PER_MATCH = 3  # listing a match's set costs as much as reading this many sets' counts

cdef size_t MOST_VALUES = MAX_FACET_VALUES


@cython.final
cdef class MatchCounter(Marker):
    def __init__(self, Part part):
        super().__init__(part)
        self.entries_buffer, self.matches_buffer = Buffer(), Buffer()
        self.counts_buffer, self.seen_buffer = Buffer(), Buffer()
        self.words = round_up(part.octets, WORD_OCTETS) // WORD_OCTETS

    cdef Py_ssize_t count(self, QueryTerms terms, const Allowed *allowed,
                          Rules *rules) except -1 nogil:
        """Leaves the matches marked, for `count_values`. Both are void if the search expires."""
        cdef size_t term, taken = 0
        self.reserve_lookups()
        self.postings = terms.postings
        self.entries = <Entries *>self.entries_buffer.reserve(terms.count * sizeof(Entries))
        self.matches = <uint8_t *>self.matches_buffer.reserve(self.words * WORD_OCTETS)
        memset(self.entries, 0, terms.count * sizeof(Entries))
        memset(self.matches, 0, self.words * WORD_OCTETS)
        self.first = 0
        while self.first < self.part.octets:
            self.octets = min(self.part.octets - self.first, <size_t>WINDOW)
            self.take_candidates(allowed, taken)
            for term in range(terms.count if self.open_octets else 0):
                self.mark_term(term, self.matches + self.first, rules)
                if expires(rules, 1):
                    return 0
            taken += self.open_octets
            self.first += WINDOW
        if allowed.masks != NULL:
            intersect(self.matches, allowed.masks, self.part.octets)
        if allowed.phrases != NULL:
            self.keep_phrases(allowed, rules)
        self.match_count = count_marks(self.matches, self.words)
        return self.match_count

    cdef inline void take_candidates(self, const Allowed *allowed, size_t taken) noexcept nogil:
        """If the open octets are listed, takes those in the window, which follow `taken` others."""
        cdef size_t end = taken
        self.candidates, self.open_octets = NULL, self.octets
        if allowed.open_list != NULL:
            while end < allowed.open_octets and allowed.open_list[end] < self.first + WINDOW:
                end += 1
            self.candidates, self.open_octets = <uint32_t *>allowed.open_list + taken, end - taken

    cdef void keep_phrases(self, const Allowed *allowed, Rules *rules) noexcept nogil:
        cdef size_t word
        cdef uint32_t slot
        cdef uint64_t bits
        for word in range(self.words):
            bits = load64(self.matches + word * WORD_OCTETS)
            while bits and not rules.has_expired:
                slot, bits = word * WORD_SLOTS + lowest_bit(bits), bits & bits - 1
                if not confirms(allowed, slot, rules):
                    self.matches[slot // OCTET] ^= 1 << slot % OCTET

    cdef int count_values(self, Tally tally, size_t part) except -1 nogil:
        """Adds the marked documents to the count of each value that they have."""
        cdef PyObject *sets = tally.field.at[part]
        cdef size_t i, room = (<ValueSets>sets).count + 1, values = (<ValueSets>sets).values
        cdef uint32_t *counts = <uint32_t *>self.counts_buffer.reserve(room * sizeof(uint32_t))
        cdef uint32_t *seen = <uint32_t *>self.seen_buffer.reserve(room * sizeof(uint32_t))
        cdef size_t found
        cdef bint is_first = tally.count == 0
        if room < SETS_PER_MATCH * self.match_count:
            count_sets(self.matches, self.words, (<ValueSets>sets).by_slot, counts, NULL)
            found = list_counted(counts, (<ValueSets>sets).count, seen)
        else:
            found = count_sets(self.matches, self.words, (<ValueSets>sets).by_slot, counts, seen)
        found = share_out(<ValueSets>sets, counts, seen, found)
        try:
            for i in range(found):
                if NO_VALUES < seen[i] <= values and tally.count <= MOST_VALUES:
                    if is_first:
                        tally.append(part, seen[i], counts[seen[i]])
                    else:
                        tally.add(part, seen[i], counts[seen[i]])
        finally:
            for i in range(found):
                counts[seen[i]] = 0
        return 0


cdef size_t count_marks(const uint8_t *marks, size_t words) noexcept nogil:
    cdef size_t word, count = 0
    for word in range(words):
        count += count_bits(load64(marks + word * WORD_OCTETS))
    return count


cdef inline size_t count_sets(const uint8_t *marks, size_t words, const uint32_t *by_slot,
                              uint32_t *counts, uint32_t *seen) noexcept nogil:
    """Counts the marked documents of each set.

    Unless `seen` is NULL, it lists there the sets that have any, and returns how many. That spares
    a search with few matches a pass over all the values of the field.
    """
    cdef size_t word, found = 0
    cdef uint32_t number
    cdef uint64_t bits
    for word in range(words):
        bits = load64(marks + word * WORD_OCTETS)
        while bits:
            number, bits = by_slot[word * WORD_SLOTS + lowest_bit(bits)], bits & bits - 1
            if seen != NULL:
                seen[found] = number
                found += counts[number] == 0
            counts[number] += 1
    return found


cdef size_t list_counted(const uint32_t *counts, size_t sets, uint32_t *seen) noexcept nogil:
    cdef size_t number, found = 0
    for number in range(sets):
        seen[found] = number
        found += counts[number] != 0
    return found


cdef size_t share_out(ValueSets sets, uint32_t *counts, uint32_t *seen,
                      size_t found) noexcept nogil:
    """Adds the count of each set of several values to the counts of those values."""
    cdef size_t i
    cdef uint32_t rest
    cdef Link link
    for i in range(found):
        rest = seen[i] if seen[i] > sets.values else NO_VALUES
        while rest != NO_VALUES:
            link = sets.link(rest)
            seen[found] = link.value
            found += counts[link.value] == 0
            counts[link.value] += counts[seen[i]]
            rest = link.rest
    return found
