cimport cython
from libc.math cimport log1p
from libc.stdint cimport uint8_t, uint32_t

from asc_core.storage.positions cimport Positions
from asc_core.storage.postings cimport (
    Header, Postings, field_of, find_term, read_postings, record_at,
)


cdef struct FieldStatistics:
    const float *norms  # by slot; NULL for a vector
    double bound_stretch


cdef struct TermStatistics:
    const uint32_t *frequencies  # by term number: how many of the collection's documents have it
    double documents, k1


cdef inline double idf(double documents, double frequency) noexcept nogil:
    return log1p((documents - frequency + 0.5) / (frequency + 0.5))


@cython.final
cdef class Part:
    cdef size_t documents, terms, clusters, segments, octets, slots
    cdef size_t segments_per_cluster, octets_per_segment, slots_per_cluster
    cdef const uint8_t *records
    cdef const uint32_t *term_table
    cdef size_t buckets
    cdef const uint32_t *ranks  # by slot: the document's position in id order
    cdef Positions positions
    # BM25 under the collection's statistics.
    cdef const FieldStatistics *fields
    cdef TermStatistics collection
    cdef list owners

    cdef const void *address(self, array) except? NULL

    cdef inline const Header *find(self, const char *name, size_t length,
                                   size_t bucket) noexcept nogil:
        return find_term(self.records, self.term_table, self.buckets, bucket, name, length)

    cdef inline void borrow_statistics(self, Part other) noexcept nogil:
        """Points at the BM25 statistics of `other`, which must outlive their use."""
        self.fields, self.collection = other.fields, other.collection

    cdef inline float term_weight(self, const Header *header) noexcept nogil:
        """BM25's weight for each time that the query has the term."""
        cdef double frequency = self.collection.frequencies[header.number]
        return <float>(idf(self.collection.documents, frequency) * (self.collection.k1 + 1))

    cdef inline void read(self, const Header *header, Postings *postings) noexcept nogil:
        cdef const FieldStatistics *field = self.fields + field_of(header)
        read_postings(header, self.octets, self.segments, postings)
        postings.norms, postings.bound_stretch = field.norms, field.bound_stretch

    cdef inline const Header *header_in(self, size_t bucket) noexcept nogil:
        return record_at(self.records, self.term_table[bucket])
