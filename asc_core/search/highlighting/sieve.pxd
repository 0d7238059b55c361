cimport cython
from libc.stdint cimport uint8_t, uint64_t

from asc_core.search.highlighting.chunker cimport Chunker
from asc_core.search.highlighting.text cimport Text


@cython.final
@cython.no_gc
cdef class Sieve:
    cdef Chunker chunker
    cdef bytes added_letters
    cdef bint passes_words, passes_all  # every ASCII word; and every chunk
    # By a byte that starts a word, a bit for each `column` of the byte after it.
    cdef uint64_t seconds[256]
    # A Bloom filter of the terms' prefixes, and of the ideographs that start terms.
    cdef uint64_t *bits
    cdef int shift  # from a hash to a bit's number

    cdef int add(self, const uint8_t *term, size_t size) except -1
    cdef Py_ssize_t next(self, Text text, size_t at, size_t end, size_t resumed) except -1
    cdef Py_ssize_t next_beyond_ascii(self, Text text, size_t *at, size_t end) except -1
    cdef bint starts_term(self, Text text, size_t at) except -1
