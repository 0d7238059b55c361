cimport cython
from libc.stdint cimport uint32_t, uint64_t

from asc_core.analysis.words cimport Word
from asc_core.search.terms cimport Name


cdef struct Array:
    # A growing array.
    void *items
    size_t count, room


cdef struct Step:
    # One term of one spelling of a word.
    uint32_t term
    bint ends_spelling


cdef struct Condition:
    # A word that a document has if it has every term of one of its spellings, in these fields.
    uint32_t first_step, end_step
    uint64_t fields  # a bit for each


cdef struct Edge:
    # A phrase is a graph. A match is a path from START to FINISH whose terms lie in a row.
    # The edges into a node come before those out of it.
    uint32_t term
    uint32_t source, target


cdef enum:
    START = 0
    FINISH = 1


cdef struct Phrase:
    uint32_t first_edge, end_edge
    uint32_t nodes
    bint is_excluded


@cython.final
@cython.no_gc
cdef class Clauses:
    # Term t has a Name for each field that holds words: names[t * width + i] is in fields[i].
    cdef Array names, steps, edges
    cdef Array required, excluded, counted  # of Conditions
    cdef size_t least  # how many of the counted words a hit has
    cdef Array phrases
    cdef size_t width, most_edges, most_nodes
    cdef list fields, owners
    cdef dict numbers  # of the terms
    cdef list required_words  # the clauses of `must` that are not phrases, for highlighting

    cdef int add(self, list words, bint is_excluded) except -1
    cdef int count(self, list words, least, list fields) except -1
    cdef int add_condition(self, Array *conditions, tuple spellings, list fields) except -1
    cdef int add_phrase(self, list words, bint is_excluded) except -1
    cdef int add_word(self, Phrase *phrase, Word word, uint32_t source, uint32_t target) except -1
    cdef uint32_t number_of(self, str term) except? 0

    cdef inline const Name *name(self, size_t index) noexcept nogil:
        return <const Name *>self.names.items + index
