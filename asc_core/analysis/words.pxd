cimport cython


@cython.final
@cython.no_gc
cdef class Word:
    # In a document:
    # What it is indexed under: a term, and the positions where that starts and ends, counted from
    # the word's first. They are sorted by start.
    cdef readonly tuple tokens
    cdef readonly size_t width  # the positions that it takes, one for each part
    cdef readonly size_t length  # what it adds to the length that BM25 sees
    # In a query:
    cdef readonly tuple terms  # what it scores
    cdef readonly tuple spellings  # a phrase takes any of these, each some terms in a row
    cdef readonly bint is_stop_word

    cdef tuple values(self)
    cpdef Word as_name(self)
    cpdef tuple loose_spellings(self)


cpdef Word single_word(str term, bint is_stop_word)
