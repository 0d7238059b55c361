cdef str normalised(str text, bint keeps_non_joiner)
cdef str without_case(str text)
cdef str without_turkish_case(str text)
cdef str without_accents(str folded)
