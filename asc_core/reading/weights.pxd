cdef enum:
    TERM_END = 0xff  # no UTF-8 has this byte


cdef bint is_weight(double value) noexcept
cdef float checked_weight(term, weight) except -1
