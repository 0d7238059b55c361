cdef float checked_weight(term, weight) except -1
