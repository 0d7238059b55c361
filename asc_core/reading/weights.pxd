cdef enum:
    TERM_END = 0xff  # no UTF-8 has this byte


cdef float checked_weight(term, weight) except -1
