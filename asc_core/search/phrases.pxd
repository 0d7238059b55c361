from libc.stdint cimport uint32_t, uint64_t

from asc_core.search.clauses cimport Edge, Phrase
from asc_core.search.rules cimport Rules
from asc_core.storage.positions cimport Occurrences, Positions
from asc_core.storage.postings cimport Postings


cdef enum:
    ARRIVAL_WORDS = 4


cdef struct Arrivals:
    # The positions at which some path has reached one node of a phrase, in a stretch of the field.
    uint64_t bits[ARRIVAL_WORDS]


cdef struct Reader:
    # The occurrences of one edge's term in the document under test.
    Occurrences occurrences
    bint is_open, is_spent


cdef struct Phrases:
    # A query's phrases, ready to be looked for in one part.
    const Phrase *items
    size_t count
    const Edge *edges
    const Postings *postings  # `width` for each term, one for each field
    size_t width
    Positions positions
    # Working memory, by a phrase's edge and by its node.
    Reader *readers
    Arrivals *arrivals


cdef bint passes_phrases(Phrases *phrases, uint32_t slot, Rules *rules) noexcept nogil
