"""Narrows a part's allowed documents to those that have the words that the clauses ask for.

The result is a bitmap, like a filter's, so every algorithm skips what it rules out. It is made a
window at a time, the rarest word first, and a window is left as soon as nothing in it passes.
"""

cimport cython
from libc.stdint cimport UINT32_MAX, uint32_t
from libc.string cimport memset

from asc_core.ordering cimport sort
from asc_core.search.clauses cimport Edge, Phrase, Step
from asc_core.search.phrases cimport Reader
from asc_core.search.rules cimport expires
from asc_core.simd.dispatch cimport chosen_kernels
from asc_core.simd.kernels cimport GROUP, ROW_STEP, STRIPE, WINDOW, Group, load64, prefetch
from asc_core.storage.cursor cimport Cursor, jump, start
from asc_core.storage.postings cimport OCTET, Codes, Header, bucket_of, round_up

cdef enum:
    LOOKUP_COST = 12  # finding one octet in a term's postings costs as much as reading this many
    COUNTER_BITS = 16  # enough to count all the words of a query
    KEEP = 0
    DROP = 0xff


@cython.final
cdef class Matcher:
    def __init__(self, Part part):
        self.part, self.kernels = part, chosen_kernels()
        self.postings_buffer, self.order_buffer, self.masks_buffer = Buffer(), Buffer(), Buffer()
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
        self.first = 0
        while self.first < self.part.octets and not rules.has_expired:
            self.octets = min(self.part.octets - self.first, <size_t>WINDOW)
            self.passing, self.open_octets = self.masks + self.first, self.octets
            self.is_listed = False
            memset(self.passing, 0xff, self.octets)
            if allowed.masks != NULL:
                self.keep(allowed.masks + self.first, KEEP)
            self.narrow_window(clauses, rules)
            total += self.open_octets
            self.first += WINDOW
        allowed.masks, allowed.open_octets = self.masks, total
        return 0

    cdef int reserve(self, Clauses clauses) except -1 nogil:
        self.postings = <Postings *>self.postings_buffer.reserve(
            clauses.names.count * sizeof(Postings))
        self.order = <uint64_t *>self.order_buffer.reserve(
            clauses.required.count * sizeof(uint64_t))
        self.masks = <uint8_t *>self.masks_buffer.reserve(self.part.octets + sizeof(uint64_t))
        # Three arrays of marks, two of 16-bit items, and the counters.
        self.word = <uint8_t *>self.windows_buffer.reserve((7 + COUNTER_BITS) * WINDOW)
        self.spelling, self.term = self.word + WINDOW, self.word + 2 * WINDOW
        self.open_list = <uint16_t *>(self.word + 3 * WINDOW)
        self.row_items = self.open_list + WINDOW
        self.counters = <uint8_t *>(self.row_items + WINDOW)
        cdef Reader *readers = <Reader *>self.phrases_buffer.reserve(
            clauses.most_edges * sizeof(Reader) + clauses.most_nodes * sizeof(uint32_t))
        self.phrases = Phrases(
            <const Phrase *>clauses.phrases.items, clauses.phrases.count,
            <const Edge *>clauses.edges.items, self.postings, clauses.width, self.part.positions,
            readers, <uint32_t *>(readers + clauses.most_edges))
        return 0

    cdef void look_up(self, Clauses clauses) noexcept nogil:
        cdef const Header *header
        cdef size_t i
        for i in range(clauses.names.count):
            prefetch(self.part.header_in(bucket_of(clauses.name(i).hash, self.part.buckets)))
        for i in range(clauses.names.count):
            header = self.part.find(clauses.name(i).text, clauses.name(i).length,
                                    bucket_of(clauses.name(i).hash, self.part.buckets))
            self.postings[i].header = NULL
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

    cdef void narrow_window(self, Clauses clauses, Rules *rules) noexcept nogil:
        cdef const Condition *required = <const Condition *>clauses.required.items
        cdef const Condition *excluded = <const Condition *>clauses.excluded.items
        cdef size_t i
        for i in reversed(range(clauses.required.count)):
            if self.open_octets:
                self.mark_word(clauses, required + <uint32_t>self.order[i], rules)
                self.keep(self.word, KEEP)
        if self.open_octets and clauses.least:
            self.keep_counted(clauses, rules)
        for i in range(clauses.excluded.count):
            if self.open_octets:
                self.mark_word(clauses, excluded + i, rules)
                self.keep(self.word, DROP)

    cdef void keep_counted(self, Clauses clauses, Rules *rules) noexcept nogil:
        """Counts words for all documents at once, with an array for each bit of their counters.

        The counters start `least` below their overflow, so a carry out of the last bit marks a
        document that has enough.
        """
        cdef size_t word, bit, i, bits = 0, octets = self.octets
        cdef uint8_t *carries = self.word
        cdef uint8_t *digits
        cdef uint8_t digit
        while (clauses.least - 1) >> bits:
            bits += 1
        for bit in range(bits + 1):
            memset(self.counters + bit * WINDOW, -((1 << bits) - clauses.least >> bit & 1), octets)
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
        cdef uint16_t open_octets = 0
        cdef size_t i, octets = self.octets
        for i in range(octets):
            passing[i] &= marks[i] ^ flip
            open_octets += passing[i] != 0
        self.open_octets, self.is_listed = open_octets, False

    cdef void mark_word(self, Clauses clauses, const Condition *condition,
                        Rules *rules) noexcept nogil:
        """Marks in `word` the documents that have it. The marks hold only for those that pass."""
        cdef const Step *steps = <const Step *>clauses.steps.items
        cdef const Postings *postings
        cdef size_t i, field, octets = self.octets
        cdef bint starts_spelling = True
        cdef uint8_t *marks
        memset(self.word, 0, octets)
        for i in range(condition.first_step, condition.end_step):
            if expires(rules, clauses.width + octets // STRIPE):
                return
            if starts_spelling and steps[i].ends_spelling:
                marks = self.word
            else:
                marks = self.spelling if starts_spelling else self.term
                memset(marks, 0, octets)
            postings = self.postings + steps[i].term * clauses.width
            for field in range(clauses.width):
                if postings[field].header != NULL and condition.fields >> field & 1:
                    self.mark_term(postings + field, marks, rules)
            if not starts_spelling:
                intersect(self.spelling, self.term, octets)
                if steps[i].ends_spelling:
                    unite(self.word, self.spelling, octets)
            starts_spelling = steps[i].ends_spelling

    cdef void mark_term(self, const Postings *postings, uint8_t *marks,
                        Rules *rules) noexcept nogil:
        """Reads all the term's entries in the window, unless few octets are left to look up."""
        cdef const Codes *codes = &postings.octets
        cdef const Group *groups = postings.weights.groups
        cdef const uint16_t *items = self.row_items
        cdef size_t i, octet, padded = round_up(self.octets, ROW_STEP)
        cdef Cursor cursor
        start(&cursor, postings, self.first * OCTET)
        if cursor.slot // OCTET >= self.first + self.octets:
            return
        cdef size_t entry = cursor.entry, end = cursor.piece_end
        if codes.row != NULL:
            end = codes.ranks[(self.first + padded) // STRIPE]
        rules.work_left -= end - entry
        if end - entry > LOOKUP_COST * self.open_octets:
            self.list_open_octets()
            for i in range(self.open_octets):
                octet = self.first + self.open_list[i]
                if cursor.slot // OCTET < octet:
                    jump(&cursor, octet)
                if cursor.slot // OCTET == octet:
                    marks[self.open_list[i]] |= cursor.mask
            return
        if codes.row == NULL:
            items = codes.items + entry
        else:
            self.kernels.list_row(codes.row + self.first // 2, padded, self.row_items)
        for i in range(entry, end):
            marks[items[i - entry] >> 4] |= groups[i // GROUP].masks[i % GROUP]

    cdef void list_open_octets(self) noexcept nogil:
        cdef size_t eight, i, count = 0
        if self.is_listed:
            return
        for eight in range(0, self.octets, 8):
            if load64(self.passing + eight):
                for i in range(eight, min(eight + 8, self.octets)):
                    self.open_list[count] = i
                    count += self.passing[i] != 0
        self.is_listed = True


cdef inline void intersect(uint8_t *marks, const uint8_t *others, size_t count) noexcept nogil:
    cdef size_t i
    for i in range(count):
        marks[i] &= others[i]


cdef inline void unite(uint8_t *marks, const uint8_t *others, size_t count) noexcept nogil:
    cdef size_t i
    for i in range(count):
        marks[i] |= others[i]
