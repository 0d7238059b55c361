cimport cython
from libc.stdint cimport uint64_t

from asc_core.search.algorithms.algorithm cimport Counters
from asc_core.search.buffer cimport Buffer
from asc_core.search.collector cimport Collector
from asc_core.search.terms cimport WeightedTerms
from asc_core.storage.strings cimport StringTable


@cython.final
cdef class IdTables:
    cdef StringTable *by_part
    cdef Buffer buffer
    cdef list owners


@cython.final
cdef class Hits:
    cdef IdTables tables
    cdef readonly WeightedTerms terms
    cdef size_t count, k
    cdef float least  # no hit scores less: the threshold to carry to the next part
    cdef double missed
    cdef bytes packed_keys  # uint64, one a hit: its part in the high half, its rank in the low
    cdef bytes packed_scores  # float32
    cdef readonly size_t clusters_scored, segments_scored, documents_scored
    cdef public dict fields
    cdef public object explanation

    @staticmethod
    cdef Hits empty(IdTables tables, WeightedTerms terms, size_t k, float threshold)
    cdef int add(self, uint64_t part, Collector collector, Counters scored) except -1
    cdef void merge(self, uint64_t part, Collector collector, uint64_t *keys, float *scores,
                    size_t count) noexcept

    cdef inline const uint64_t *keys(self) noexcept:
        return <const uint64_t *><const char *>self.packed_keys

    cdef inline const float *score_array(self) noexcept:
        return <const float *><const char *>self.packed_scores

    cdef inline double bound(self) noexcept:
        """The missed bound, or 0 if nothing that was skipped could have been a hit."""
        return self.missed if self.missed >= self.least else 0
