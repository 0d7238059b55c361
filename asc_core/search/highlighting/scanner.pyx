"""Goes through a text once, and hands each match of some targets to `Passages`."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from libc.stdint cimport SIZE_MAX, uint8_t, uint32_t

from asc_core.deadlines cimport check_deadline
from asc_core.search.highlighting.chunker cimport Chunk, Chunker, is_blank
from asc_core.search.highlighting.lexicon cimport ANALYSED, LITERAL, tokens_of
from asc_core.search.highlighting.targets cimport ARRIVALS, Arrival, Link, weight_of
from asc_core.search.highlighting.text cimport characters_between

cdef enum:
    # Work is counted in bytes sieved. This much takes from a tenth of a millisecond to a few.
    WORK_PER_PAUSE = 1 << 18
    WORK_PER_CHUNK_BYTE = 32  # since a chunk may have to be analysed
    WORK_PER_LINK = 4


@cython.final
@cython.no_gc
cdef class Scanner:
    """For one call on one thread. Raises TimeoutError."""

    def __cinit__(self, Lexicon lexicon, Rarities rarities, double deadline):
        self.lexicon, self.rarities, self.deadline = lexicon, rarities, deadline
        self.passages = Passages.__new__(Passages)

    cdef int scan(self, Text text, Targets targets, size_t length) except -1:
        """Leaves the best window of `length` characters in `passages`."""
        cdef Chunker chunker = self.lexicon.chunker
        cdef size_t at = 0, counted = 0, passed = 0  # the sieve has nothing to say before `passed`
        cdef const Entry *entry
        cdef Chunk chunk
        self.targets, self.is_telling, self.character = targets, False, 0
        self.position += ARRIVALS  # no phrase goes on from another text
        self.passages.start(length)
        while targets.count:
            if at >= passed and self.position > self.awaited:
                passed = self.skip(text, at) + 1
                if passed > text.size:
                    break
                at = chunker.start_of_chunk(text, passed - 1, at)
            while at < text.size and is_blank(text.data[at]):
                at += 1
            if at == text.size:
                break
            chunker.chunk_at(text, at, &chunk)
            owner = self.lexicon.entry(text, &chunk)
            entry = <const Entry *>PyBytes_AS_STRING(owner)
            self.character += characters_between(text, counted, at)
            self.match(entry)
            counted, at = at, at + entry.covered
            if chunk.is_unfinished:  # the sieve can start only where a chunk does
                passed = max(passed, at + 1)
            self.spend(WORK_PER_CHUNK_BYTE * entry.size)
        return self.passages.judge(SIZE_MAX)

    cdef Py_ssize_t skip(self, Text text, size_t start) except -1:
        """The next character that may be in a match, or the text's end."""
        cdef size_t end, found, at = start
        while True:
            end = min(at + WORK_PER_PAUSE, text.size)
            found = self.targets.sieve.next(text, at, end, start)
            self.spend(found - at)
            if found < end or found == text.size:
                return found
            at = found

    cdef int match(self, const Entry *entry) except -1:
        cdef const Token *token
        cdef const uint8_t *term
        cdef Target *target
        cdef double rarity
        cdef size_t i
        for i in range(entry.token_count):
            token = tokens_of(entry) + i
            term = <const uint8_t *>entry + token.term_at
            target = self.targets.find(term, token.term_size, token.kind, token.hash)
            if target == NULL and token.kind == LITERAL and self.targets.has_suffixes:
                target = self.targets.find_pieces(term, token.term_size)
            if target == NULL:
                continue
            if target.is_marked:
                if not target.weight:
                    rarity = 1
                    if token.kind == ANALYSED and self.targets.field >= 0:
                        rarity = self.rarities.of(self.part, self.targets.field, term, target.size)
                    target.weight = weight_of(self.targets, target, rarity)
                self.passages.add(self.character + token.start, self.character + token.end, target)
                self.is_telling |= not self.targets.has_phrases
            if target.first_link:
                self.follow_phrases(target, token)
        self.position += entry.width
        return self.passages.advance(self.character)

    cdef int follow_phrases(self, const Target *target, const Token *token) except -1:
        """Moves each phrase that awaits this token one edge on."""
        cdef uint64_t position = self.position + token.position, end = position + token.width
        cdef uint32_t start, number = target.first_link
        cdef const Link *link
        cdef Arrival *arrival
        while number:
            link = self.targets.links + number
            number, start = link.next, self.character + token.start
            self.work += WORK_PER_LINK
            if not link.is_first:
                arrival = self.targets.arrivals + link.source * ARRIVALS + position % ARRIVALS
                if arrival.position != position:
                    continue
                start = arrival.start
            if link.is_last:
                self.passages.add(start, self.character + token.end,
                                  self.targets.items + link.phrase)
                self.is_telling = True
                continue
            arrival = self.targets.arrivals + link.target * ARRIVALS + end % ARRIVALS
            if arrival.position != end or start < arrival.start:
                arrival[0] = Arrival(end, start)
            self.awaited = max(self.awaited, end)
        return 0

    cdef int spend(self, size_t work) except -1:
        self.work += work
        if self.work >= WORK_PER_PAUSE:
            self.work = 0
            with nogil:  # lets another thread run, such as a daemon's event loop
                pass
            check_deadline(self.deadline)
        return 0
