cimport cython
from libc.stdint cimport uint64_t

from asc_core.search.highlighting.lexicon cimport Entry, Lexicon, Token
from asc_core.search.highlighting.passages cimport Passages
from asc_core.search.highlighting.rarities cimport Rarities
from asc_core.search.highlighting.targets cimport Target, Targets
from asc_core.search.highlighting.text cimport Text


@cython.final
@cython.no_gc
cdef class Scanner:
    cdef Lexicon lexicon
    cdef Rarities rarities
    cdef double deadline
    cdef size_t work  # done since the clock was last read
    cdef size_t part  # of the hit
    # The text under way.
    cdef Targets targets
    cdef Passages passages
    cdef bint is_telling  # it has a required phrase or, if the query has none, any match
    cdef size_t character  # where its current chunk starts
    cdef uint64_t position  # the same among the words; the skipped ones are not counted
    cdef uint64_t awaited  # the last position at which a phrase could go on

    cdef int scan(self, Text text, Targets targets, size_t length) except -1
    cdef Py_ssize_t skip(self, Text text, size_t at) except -1
    cdef int match(self, const Entry *entry) except -1
    cdef int follow_phrases(self, const Target *target, const Token *token) except -1
    cdef int spend(self, size_t work) except -1
