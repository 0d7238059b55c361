cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport uint64_t

from asc_core.search.algorithms.algorithm cimport Counters
from asc_core.search.collector cimport Collector
from asc_core.search.planner cimport Plan
from asc_core.search.tally cimport Tally
from asc_core.storage.fields cimport Columns
from asc_core.storage.strings cimport StringTable


@cython.final
cdef class Documents:
    cdef StringTable *ids  # by part
    cdef list fields  # by part; None if nothing is stored
    cdef size_t count
    cdef list owners


@cython.final
@cython.no_gc
cdef class Hits:
    cdef Documents documents
    cdef readonly Plan plan
    cdef size_t count, k
    cdef float least  # no hit scores less: the threshold to carry to the next part
    cdef double missed
    cdef uint64_t *keys  # a hit's part in the high half, and its rank there in the low
    cdef float *score_array  # in the same allocation, after the keys
    cdef readonly size_t clusters_scored, segments_scored, documents_scored
    cdef Tally groups_taken  # None unless hits are collapsed
    cdef size_t matches  # counted only for a count or facets
    cdef tuple tallies  # one for each facet; or None
    cdef PyObject **tally_at  # its items, for use without the GIL
    cdef size_t tally_count
    # Each of these is None unless it was asked for.
    cdef Columns columns
    cdef dict facets
    cdef public object explanation
    cdef public list snippets

    @staticmethod
    cdef Hits empty(Documents documents, Plan plan)
    cdef int add(self, uint64_t part, Collector collector, Counters scored) except -1 nogil
    cdef Py_ssize_t merge(self, uint64_t part, Collector collector, uint64_t *keys, float *scores,
                          size_t room) except -1 nogil
    cdef bint takes_group(self, uint64_t key) except -1 nogil
    cdef void skip_offset(self) noexcept nogil
    cdef list group_names(self)
    cpdef int read_fields(self, tuple names, double deadline) except -1

    cdef inline double bound(self) noexcept:
        """The missed bound, or 0 if nothing that was skipped could have been a hit."""
        return self.missed if self.missed >= self.least else 0
