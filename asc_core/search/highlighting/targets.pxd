cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from asc_core.search.clauses cimport Clauses
from asc_core.search.highlighting.lexicon cimport Lexicon
from asc_core.search.highlighting.sieve cimport Sieve


cdef struct Target:
    # A term or a phrase. A passage gains its weight once, however often it holds it.
    const uint8_t *term  # NULL for a phrase
    uint32_t size, hash
    uint8_t kind
    bint is_marked  # not if it matters only as a word of a phrase
    double query_weight
    int64_t weight  # 0 until it is met; an integer, so that sums are exact in any order
    uint32_t first_link  # 0 if it has none
    uint32_t count  # for Passages: how often its window holds this


cdef struct Link:
    # An edge of a phrase's graph. Those of one term form a list.
    uint32_t source, target  # nodes, numbered across all the phrases
    uint32_t phrase  # the number of its Target
    uint32_t next
    bint is_first, is_last


cdef struct Arrival:
    # A phrase's words so far, which started at character `start`, lead to a node at this position.
    uint64_t position
    uint32_t start


cdef enum:
    # For each node. No token covers so many positions, so those that are awaited never collide.
    ARRIVALS = 32


@cython.final
@cython.no_gc
cdef class Targets:
    cdef Target *items
    cdef size_t count
    cdef uint32_t *table  # open addressing: a target's number plus one, or 0
    cdef size_t mask
    cdef Link *links
    cdef Arrival *arrivals
    cdef bint has_suffixes, has_phrases
    cdef Py_ssize_t field  # whose statistics weigh the analysed terms; or -1
    cdef double heaviest  # of the query's weights
    cdef Sieve sieve
    cdef list owners

    cdef Target *add(self, bytes term, uint8_t kind) except NULL
    cdef int mark(self, bytes term, uint8_t kind, double query_weight) except -1
    cdef int add_phrases(self, Clauses clauses) except -1
    cdef Target *find(self, const uint8_t *term, size_t size, uint8_t kind,
                      uint32_t hash_) noexcept
    cdef Target *find_pieces(self, const uint8_t *word, size_t size) noexcept
    cdef Target *longest_piece(self, const uint8_t *word, size_t size, uint8_t kind) noexcept


cdef Targets targets_of(Lexicon lexicon, list terms, Clauses clauses, Py_ssize_t field)
cdef int64_t weight_of(Targets targets, const Target *target, double rarity) noexcept
