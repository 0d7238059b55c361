"""Narrows a part's allowed documents to those that have the words that the clauses ask for.

The result is a bitmap, like a filter's, so every algorithm skips what it rules out. It is made a
window at a time. The octets of the rarest required word are the candidates, and the other words
are looked for in those alone.
"""

cimport cython
from libc.stdint cimport UINT32_MAX, uint16_t
from libc.string cimport memset

from asc_core.ordering cimport sort
from asc_core.search.clauses cimport Edge, Phrase, Step
from asc_core.search.marker cimport Entries, intersect
from asc_core.search.part cimport Part
from asc_core.search.phrases cimport Arrivals, Reader
from asc_core.search.rules cimport expires
from asc_core.simd.kernels cimport CACHE_LINE, STRIPE, WINDOW, load64, lowest_bit, prefetch
from asc_core.storage.bits cimport width_of
from asc_core.storage.postings cimport Header, Postings, bucket_of

cdef enum:
    COUNTER_BITS = 16  # enough to count all the words of a query
    KEEP = 0
    DROP = 0xff


@cython.final
cdef class Matcher(Marker):
    def __init__(self, Part part):
        super().__init__(part)
        self.terms_buffer, self.result_buffer = Buffer(), Buffer()
        self.windows_buffer, self.phrases_buffer = Buffer(), Buffer()

    cdef int narrow(self, Allowed *allowed, Clauses clauses, Rules *rules) except -1 nogil:
        """Points `allowed` at this matcher's memory. It is unusable if the search expires."""
        cdef size_t total = 0
        self.reserve(clauses)
        self.look_up(clauses)
        if not self.order_required(clauses) or clauses.least > clauses.counted.count:
            allowed.open_octets = 0
            return 0
        if clauses.phrases.count:
            allowed.phrases = &self.phrases
        if not (clauses.required.count or clauses.excluded.count or clauses.least):
            return 0
        memset(self.masks, 0, self.part.octets + sizeof(uint64_t))
        self.first = 0
        while self.first < self.part.octets and not rules.has_expired:
            self.octets = min(self.part.octets - self.first, <size_t>WINDOW)
            self.passing = self.masks + self.first
            self.candidates = self.open_list + total if clauses.required.count else NULL
            self.narrow_window(clauses, allowed, rules)
            total += self.open_octets
            self.first += WINDOW
        allowed.masks, allowed.open_octets = self.masks, total
        allowed.open_list = self.open_list if clauses.required.count else NULL
        return 0

    cdef int reserve(self, Clauses clauses) except -1 nogil:
        cdef size_t names = clauses.names.count, octets = self.part.octets
        self.postings = <Postings *>self.terms_buffer.reserve(
            names * (sizeof(Postings) + sizeof(Entries))
            + clauses.required.count * sizeof(uint64_t))
        self.order = <uint64_t *>(self.postings + names)
        self.entries = <Entries *>(self.order + clauses.required.count)
        self.open_list = <uint32_t *>self.result_buffer.reserve(octets * (sizeof(uint32_t) + 1))
        self.masks = <uint8_t *>(self.open_list + octets)
        self.word = <uint8_t *>self.windows_buffer.reserve(WINDOW * (3 + COUNTER_BITS))
        self.spelling, self.term = self.word + WINDOW, self.word + 2 * WINDOW
        self.counters = self.word + 3 * WINDOW
        self.reserve_lookups()
        cdef Reader *readers = <Reader *>self.phrases_buffer.reserve(
            clauses.most_edges * sizeof(Reader) + clauses.most_nodes * sizeof(Arrivals))
        self.phrases = Phrases(
            <const Phrase *>clauses.phrases.items, clauses.phrases.count,
            <const Edge *>clauses.edges.items, self.postings, clauses.width, self.part.positions,
            readers, <Arrivals *>(readers + clauses.most_edges))
        return 0

    cdef void look_up(self, Clauses clauses) noexcept nogil:
        cdef const Header *header
        cdef size_t i
        for i in range(clauses.names.count):
            prefetch(self.part.header_in(bucket_of(clauses.name(i).hash, self.part.buckets)))
        for i in range(clauses.names.count):
            header = self.part.find(clauses.name(i).text, clauses.name(i).length,
                                    bucket_of(clauses.name(i).hash, self.part.buckets))
            self.postings[i].header, self.entries[i] = NULL, Entries(0, 0, 0)
            if header != NULL:
                self.part.read(header, self.postings + i)

    cdef bint order_required(self, Clauses clauses) noexcept nogil:
        """Returns False if the part lacks a required word altogether."""
        cdef const Condition *required = <const Condition *>clauses.required.items
        cdef const Step *steps = <const Step *>clauses.steps.items
        cdef const Postings *postings
        cdef size_t i, step, field
        cdef uint64_t entries
        for i in range(clauses.required.count):
            entries = 0
            for step in range(required[i].first_step, required[i].end_step):
                postings = self.postings + steps[step].term * clauses.width
                for field in range(clauses.width):
                    entries += postings[field].octets.count if postings[field].header else 0
            if not entries:
                return False
            self.order[i] = min(entries, <uint64_t>UINT32_MAX) << 32 | i
        sort(self.order, clauses.required.count)
        return True

    cdef void narrow_window(self, Clauses clauses, const Allowed *allowed,
                            Rules *rules) noexcept nogil:
        cdef const Condition *required = <const Condition *>clauses.required.items
        cdef const Condition *excluded = <const Condition *>clauses.excluded.items
        cdef size_t i, unmet = clauses.required.count
        if unmet:
            unmet -= self.seed(clauses, required + <uint32_t>self.order[unmet - 1], rules)
        else:
            memset(self.passing, 0xff, self.octets)
            self.open_octets = self.octets
        if allowed.masks != NULL:
            self.keep(allowed.masks + self.first, KEEP)
        for i in reversed(range(unmet)):
            if self.open_octets:
                self.mark_word(clauses, required + <uint32_t>self.order[i], rules)
                self.keep(self.word, KEEP)
        if self.open_octets and clauses.least:
            self.keep_counted(clauses, rules)
        for i in range(clauses.excluded.count):
            if self.open_octets:
                self.mark_word(clauses, excluded + i, rules)
                self.keep(self.word, DROP)

    cdef bint seed(self, Clauses clauses, const Condition *condition, Rules *rules) noexcept nogil:
        """Lets the documents with any of a word's terms pass. Says whether all have the word."""
        cdef const Step *steps = <const Step *>clauses.steps.items
        cdef const uint16_t *items = NULL
        cdef uint32_t *candidates = self.candidates
        cdef size_t i, field, name, lists = 0, count = 0, first = self.first
        cdef bint is_exact = True
        for i in range(condition.first_step, condition.end_step):
            is_exact &= steps[i].ends_spelling
            for field in range(clauses.width):
                name = steps[i].term * clauses.width + field
                if condition.fields >> field & 1 and self.locate(name):
                    items, count = self.mark_all(name, self.passing), self.entries[name].count
                    lists += 1
            if expires(rules, clauses.width + count):
                break
        if lists <= 1:
            for i in range(count):
                candidates[i] = first + (items[i] >> 4)
        else:
            count = list_open(self.passing, first, self.octets, candidates)
        self.open_octets = count
        return is_exact

    cdef void keep_counted(self, Clauses clauses, Rules *rules) noexcept nogil:
        """Counts words for all documents at once, with an array for each bit of their counters.

        The counters start `least` below their overflow, so a carry out of the last bit marks a
        document that has enough.
        """
        cdef size_t word, bit, i, bits = width_of(clauses.least - 1), octets = self.octets
        cdef uint8_t *carries = self.word
        cdef uint8_t *digits
        cdef uint8_t digit
        cdef size_t initial = (1 << bits) - clauses.least
        for bit in range(bits + 1):
            memset(self.counters + bit * WINDOW, 0xff if initial >> bit & 1 else 0, octets)
        for word in range(clauses.counted.count):
            self.mark_word(clauses, <const Condition *>clauses.counted.items + word, rules)
            for bit in range(bits):
                digits = self.counters + bit * WINDOW
                for i in range(octets):
                    digit = digits[i]
                    digits[i] = digit ^ carries[i]
                    carries[i] &= digit
            unite(self.counters + bits * WINDOW, carries, octets)
        self.keep(self.counters + bits * WINDOW, KEEP)

    cdef void keep(self, const uint8_t *marks, uint8_t flip) noexcept nogil:
        """Keeps the marked documents or, with DROP, the others."""
        cdef uint8_t *passing = self.passing
        cdef uint32_t *candidates = self.candidates
        cdef uint16_t kept = 0
        cdef size_t i, at, first = self.first, octets = self.octets
        if candidates == NULL:
            for i in range(octets):
                passing[i] &= marks[i] ^ flip
                kept += passing[i] != 0
        else:
            for i in range(self.open_octets):
                candidates[kept], at = candidates[i], candidates[i] - first
                passing[at] &= marks[at] ^ flip
                kept += passing[at] != 0
        self.open_octets = kept

    cdef inline void clear(self, uint8_t *marks) noexcept nogil:
        cdef const uint32_t *candidates = self.candidates
        cdef size_t i, first = self.first
        if candidates == NULL or self.open_octets * CACHE_LINE > self.octets:
            memset(marks, 0, self.octets)
        else:
            for i in range(self.open_octets):
                marks[candidates[i] - first] = 0

    cdef void mark_word(self, Clauses clauses, const Condition *condition,
                        Rules *rules) noexcept nogil:
        """Marks in `word` the documents that have it."""
        cdef const Step *steps = <const Step *>clauses.steps.items
        cdef size_t i, field, octets = self.octets
        cdef bint starts_spelling = True
        cdef uint8_t *marks
        self.clear(self.word)
        for i in range(condition.first_step, condition.end_step):
            if expires(rules, clauses.width + octets // STRIPE):
                return
            if starts_spelling and steps[i].ends_spelling:
                marks = self.word
            else:
                marks = self.spelling if starts_spelling else self.term
                self.clear(marks)
            for field in range(clauses.width):
                if condition.fields >> field & 1:
                    self.mark_term(steps[i].term * clauses.width + field, marks, rules)
            if not starts_spelling:
                intersect(self.spelling, self.term, octets)
                if steps[i].ends_spelling:
                    unite(self.word, self.spelling, octets)
            starts_spelling = steps[i].ends_spelling


cdef size_t list_open(const uint8_t *masks, size_t first, size_t octets,
                      uint32_t *open_list) noexcept nogil:
    """Lists the window's octets whose mask is not 0. The eight bytes after the last must be 0."""
    cdef size_t eight, count = 0
    cdef uint64_t bits
    cdef unsigned at
    for eight in range(0, octets, 8):
        bits = load64(masks + eight)
        while bits:
            at = lowest_bit(bits) // 8
            open_list[count] = first + eight + at
            count += 1
            bits &= ~(0xffULL << 8 * at)
    return count


cdef inline void unite(uint8_t *marks, const uint8_t *others, size_t count) noexcept nogil:
    cdef size_t i
    for i in range(count):
        marks[i] |= others[i]
