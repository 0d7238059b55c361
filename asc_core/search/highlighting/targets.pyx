"""What one query marks in one field: its terms, its required words and its required phrases."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.string cimport memcmp

from asc_core.analysis.words cimport Word
from asc_core.byte_search cimport WORD
from asc_core.search.buffer cimport fixed
from asc_core.search.clauses cimport FINISH, START, Edge, Phrase
from asc_core.search.highlighting.lexicon cimport ANALYSED, LITERAL, SUFFIX
from asc_core.search.highlighting.text cimport hash_of

cdef bytes PADDING = bytes(WORD)  # for `hash_of`
# The heaviest term of a query weighs this times its rarity, which is under 2^6. A query has under
# 2^15 terms, so a phrase outweighs them all, and 2^10 phrases still fit in the sum.
cdef double UNIT = 1 << 24
cdef int64_t PHRASE_WEIGHT = 1LL << 48

cdef enum:
    LONGEST_IN_PIECES = 48  # bytes; trying every division of a word takes quadratic time


cdef Targets targets_of(Lexicon lexicon, list terms, Clauses clauses, Py_ssize_t field):
    """Takes each term that scores as (its bytes, its kind, its weight). `clauses` may be None."""
    cdef size_t room = len(terms)
    cdef Word word
    if clauses is not None:
        room += len(clauses.numbers) + clauses.phrases.count
    cdef Targets targets = Targets.__new__(Targets, lexicon, room)
    targets.field = field
    for term, kind, weight in terms:
        targets.mark(term, kind, weight)
    if clauses is not None:
        for word in clauses.required_words:
            for (term,) in word.spellings:
                targets.mark(term.encode(), ANALYSED, targets.heaviest or 1)
        targets.add_phrases(clauses)
    return targets


cdef int64_t weight_of(Targets targets, const Target *target, double rarity) noexcept:
    return 1 + <int64_t>(UNIT * rarity * target.query_weight / targets.heaviest)


@cython.final
@cython.no_gc
cdef class Targets:
    def __cinit__(self, Lexicon lexicon, size_t room):
        self.mask = 15
        while self.mask < 4 * room:
            self.mask = 2 * self.mask + 1
        self.items = <Target *>PyMem_Calloc(
            1, room * sizeof(Target) + (self.mask + 1) * sizeof(uint32_t))
        if self.items == NULL:
            raise MemoryError
        self.table, self.owners = <uint32_t *>(self.items + room), []
        self.sieve = Sieve.__new__(Sieve, lexicon.chunker, lexicon.added_letters, room)

    def __dealloc__(self):
        PyMem_Free(self.items)

    cdef Target *add(self, bytes term, uint8_t kind) except NULL:
        cdef bytes padded = term + PADDING
        cdef uint32_t hash_ = hash_of(padded, len(term), kind)
        cdef Target *target = self.find(padded, len(term), kind, hash_)
        cdef size_t at = hash_ & self.mask
        if target == NULL:
            self.owners.append(padded)
            target = self.items + self.count
            target.term, target.size, target.kind, target.hash = padded, len(term), kind, hash_
            while self.table[at]:
                at = (at + 1) & self.mask
            self.count += 1
            self.table[at] = self.count
        return target

    cdef int mark(self, bytes term, uint8_t kind, double query_weight) except -1:
        cdef Target *target = self.add(term, kind)
        if kind == SUFFIX:
            self.has_suffixes = True
        elif not target.is_marked:
            target.is_marked, target.query_weight = True, query_weight
            self.heaviest = max(self.heaviest, query_weight)
            self.sieve.add(target.term, target.size)
        return 0

    cdef int add_phrases(self, Clauses clauses) except -1:
        """Only a phrase's first terms go into the sieve. From there the scan skips nothing."""
        cdef list terms = list(clauses.numbers)
        cdef const Phrase *phrase
        cdef const Edge *edge
        cdef Target *target
        cdef size_t i, j, number, nodes = 0, links = 1
        if not clauses.phrases.count:
            return 0
        self.links = <Link *>fixed(self.owners, (clauses.edges.count + 1) * sizeof(Link))
        for i in range(clauses.phrases.count):
            phrase = <const Phrase *>clauses.phrases.items + i
            if phrase.is_excluded:
                continue
            number, self.count = self.count, self.count + 1
            self.items[number].weight = PHRASE_WEIGHT
            for j in range(phrase.first_edge, phrase.end_edge):
                edge = <const Edge *>clauses.edges.items + j
                target = self.add(terms[edge.term].encode(), ANALYSED)
                self.links[links] = Link(nodes + edge.source, nodes + edge.target, number,
                                         target.first_link, edge.source == START,
                                         edge.target == FINISH)
                target.first_link, self.has_phrases = links, True
                links += 1
                if edge.source == START:
                    self.sieve.add(target.term, target.size)
            nodes += phrase.nodes
        self.arrivals = <Arrival *>fixed(self.owners, nodes * ARRIVALS * sizeof(Arrival))
        return 0

    cdef Target *find(self, const uint8_t *term, size_t size, uint8_t kind,
                      uint32_t hash_) noexcept:
        cdef size_t at = hash_ & self.mask
        cdef Target *target
        while self.table[at]:
            target = self.items + self.table[at] - 1
            if (target.hash == hash_ and target.size == size and target.kind == kind
                    and memcmp(target.term, term, size) == 0):
                return target
            at = (at + 1) & self.mask
        return NULL

    cdef Target *find_pieces(self, const uint8_t *word, size_t size) noexcept:
        """If the query's pieces spell the word, as WordPiece would divide it, the first of them."""
        if size > LONGEST_IN_PIECES:
            return NULL
        cdef Target *first = self.longest_piece(word, size, LITERAL)
        cdef Target *piece = first
        while piece != NULL and piece.size < size:
            word, size = word + piece.size, size - piece.size
            piece = self.longest_piece(word, size, SUFFIX)
        return NULL if piece == NULL else first

    cdef Target *longest_piece(self, const uint8_t *word, size_t size, uint8_t kind) noexcept:
        cdef Target *piece = NULL
        while size and piece == NULL:
            piece = self.find(word, size, kind, hash_of(word, size, kind))
            size -= 1
        return piece
