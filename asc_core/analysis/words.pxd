cimport cython


cdef enum:
    STOP_CHARACTER = 32  # STOP_MARK, a space
    LONGEST_SPAN = 16  # the most positions that one token can cover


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
cdef Word new_word(tuple tokens, size_t width, size_t length, tuple terms, tuple spellings,
                   bint is_stop_word)


cdef inline bint is_marked(str term) noexcept:
    """Whether this is the term of a stop word."""
    return len(term) and <Py_UCS4>term[len(term) - 1] == STOP_CHARACTER
