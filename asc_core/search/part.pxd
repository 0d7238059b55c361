cimport cython
from libc.stdint cimport uint8_t, uint32_t

from asc_core.storage.postings cimport Header, find_term, record_at


@cython.final
cdef class Part:
    cdef size_t documents, terms, clusters, segments, octets, slots
    cdef size_t segments_per_cluster, octets_per_segment, slots_per_cluster
    cdef const uint8_t *records
    cdef const uint32_t *term_table
    cdef size_t buckets
    cdef const uint32_t *ranks  # by slot: the document's position in id order
    # BM25 under the collection's statistics; NULL, NULL and 1 for vectors.
    cdef const float *norms  # by slot
    cdef const float *term_weights  # by term number
    cdef double bound_stretch
    cdef list owners

    cdef const void *address(self, array) except? NULL

    cdef inline const Header *find(self, const char *name, size_t length,
                                   size_t bucket) noexcept nogil:
        return find_term(self.records, self.term_table, self.buckets, bucket, name, length)

    cdef inline void borrow_statistics(self, Part other) noexcept nogil:
        """Points at the BM25 statistics of `other`, which must outlive their use."""
        self.norms, self.term_weights = other.norms, other.term_weights
        self.bound_stretch = other.bound_stretch

    cdef inline const Header *header_in(self, size_t bucket) noexcept nogil:
        return record_at(self.records, self.term_table[bucket])
