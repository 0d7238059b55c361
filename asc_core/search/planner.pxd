cimport cython

from asc_core.search.allowed cimport Allowed
from asc_core.search.clauses cimport Clauses
from asc_core.search.rules cimport Rules
from asc_core.search.tally cimport FieldSets
from asc_core.search.terms cimport WeightedTerms


@cython.final
cdef class Selection:
    cdef Allowed *by_part
    cdef list owners  # the Python objects whose memory `by_part` points into


@cython.final
@cython.no_gc
cdef class Plan:
    cdef WeightedTerms terms  # what to score
    cdef Selection selection  # which documents may be hits
    cdef Clauses clauses  # and which of those; or None
    # What the collector keeps: the best k of the documents that score `least` or more.
    cdef size_t k
    cdef float least
    cdef FieldSets groups  # of which each has one hit at most; or None
    cdef size_t offset  # how many of those k are then left out
    # What is counted.
    cdef bint wants_count
    cdef tuple facets  # of FieldSets; or None
    # How to find those documents.
    cdef object algorithm  # its class
    cdef Rules rules
    cdef object derived  # keeps derived data alive while an algorithm points into it
