cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint32_t

from asc_core.search.highlighting.chunker cimport Chunk, Chunker
from asc_core.search.highlighting.text cimport Text


cdef enum:
    # The kinds of term.
    ANALYSED  # as the index's own analysis gives it
    LITERAL  # a word with only its case and accents folded, to compare with a vector's terms
    SUFFIX  # a piece of a model's vocabulary that goes on from another, such as ##ing


cdef struct Token:
    uint32_t hash  # of its term and kind
    uint32_t term_at  # in bytes, from its entry's start
    uint32_t position  # counted from its chunk's first
    uint16_t start, end  # in characters, from its chunk's start
    uint16_t term_size
    uint8_t width  # in positions
    uint8_t kind


cdef struct Entry:
    # A chunk as analysed. After this come its tokens, the bytes that were analysed, and the terms.
    uint32_t token_count
    uint32_t width  # in positions
    uint16_t before, own, size  # of those bytes: how many precede the chunk, are it, and in all
    uint16_t covered  # the bytes that the tokens account for: fewer than `own` if it is unfinished


@cython.final
cdef class Lexicon:
    cdef Chunker chunker
    cdef object analyser, literal_analyser  # either may be None
    cdef bytes added_letters  # as in stemmers.py; None if a term says nothing of its word's start
    cdef uint32_t *hashes  # of the entries
    cdef list entries, owners

    cdef bytes entry(self, Text text, const Chunk *chunk)
    cdef bytes analyse(self, Text text, const Chunk *chunk)


cdef inline const Token *tokens_of(const Entry *entry) noexcept nogil:
    return <const Token *>(entry + 1)
