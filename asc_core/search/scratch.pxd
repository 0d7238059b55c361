cimport cython

from asc_core.deadlines cimport TimedLock
from asc_core.search.algorithms.algorithm cimport Algorithm
from asc_core.search.collector cimport Collector
from asc_core.search.counting cimport MatchCounter
from asc_core.search.matcher cimport Matcher
from asc_core.search.part cimport Part
from asc_core.search.terms cimport QueryTerms


@cython.final
cdef class Scratch:
    cdef TimedLock lock  # guards this, and every PartScratch that was made with it
    cdef Collector collector


@cython.final
cdef class PartScratch:
    cdef Part part  # each search points it at the statistics of its own generation
    cdef QueryTerms terms
    cdef Matcher matcher
    cdef MatchCounter counter
    cdef Collector collector
    cdef dict algorithms  # by class
    cdef Algorithm algorithm  # the one that searched last

    cdef int use(self, void *kind) except -1 with gil
