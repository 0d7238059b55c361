from asc_core.analysis.characters cimport Span


cdef enum:
    # At four bytes each, this leaves room in MAX_TERM_BYTES for a stemmer.
    MAX_WORD_CHARACTERS = 224


cdef object unwrapped(text)
cdef Py_ssize_t start_of_word(Span text, Py_ssize_t at) noexcept
cdef Py_ssize_t end_of_word(Span text, Py_ssize_t start, bint keeps_apostrophes) noexcept
