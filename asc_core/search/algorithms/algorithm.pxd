from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from asc_core.deadlines cimport now
from asc_core.search.allowed cimport Allowed
from asc_core.search.collector cimport Collector
from asc_core.search.part cimport Part
from asc_core.search.rules cimport Rules
from asc_core.search.terms cimport QueryTerms


cdef struct Counters:
    uint64_t clusters
    uint64_t segments
    uint64_t documents


cdef class Algorithm:
    cdef Part part
    cdef QueryTerms terms
    cdef Collector collector
    # Its class and that class's `derives`, copied so that they can be read without the GIL.
    cdef object kind, derivation
    cdef void **derived  # by term number, for one search; NULL if nothing is derived
    cdef Rules rules
    cdef Allowed allowed
    cdef Counters scored

    cdef int reserve(self) except -1 nogil
    cdef void run(self) noexcept nogil

    cdef inline const void *derived_for(self, size_t term) noexcept nogil:
        return self.derived[self.terms.postings[term].header.number]

    cdef inline bint has_spent_budget(self) noexcept nogil:
        """Whether the time budget has run out. Never true until k hits have set a threshold."""
        return (self.rules.budget_end < INFINITY and self.collector.threshold > 0
                and now() >= self.rules.budget_end)
