cimport cython

from asc_core.analysis.words cimport is_marked


@cython.final
cdef class Language:
    cdef bint keeps_apostrophes, keeps_non_joiner, is_turkish, stemmer_reads_accents
    cdef dict stop_words  # from each, folded, to its terms
    cdef dict recent  # from texts to their terms
    cdef object stemmer

    cdef str fold(self, str text)
    cdef tuple terms(self, str text)
    cdef tuple new_terms(self, str text)
    cdef str stem(self, str folded)


cdef inline str scored_term(tuple terms):
    """Of a text's terms, the one that a query scores: IT rather than the stop word."""
    return terms[len(terms) - 1] if is_marked(terms[0]) else terms[0]
