"""A part's mapped arrays, as the pointers that a search follows."""

cimport cython
from libc.stdint cimport uintptr_t

from asc_core.search.buffer cimport fixed
from asc_core.storage.positions cimport positions_in
from asc_core.storage.postings cimport BUCKETS_PER_TERM, OCTET


@cython.final
cdef class Part:
    def __init__(self, stored, norms=(), bound_stretches=(), collection=(None, 0, 0)):
        """`norms` and `bound_stretches` are by search field. `collection` is a TermStatistics."""
        arrays, shape = stored.arrays, stored.shape
        self.documents = shape.documents
        self.clusters = shape.clusters
        self.segments = shape.segments
        self.octets = shape.octets
        self.slots = shape.slots
        self.segments_per_cluster = shape.layout.segments
        self.octets_per_segment = shape.octets_per_segment
        self.slots_per_cluster = self.segments_per_cluster * self.octets_per_segment * OCTET
        self.owners = [stored.positions]
        self.records = <const uint8_t *>self.address(arrays["term_records"])
        self.term_table = <const uint32_t *>self.address(arrays["term_table"])
        self.buckets = len(arrays["term_table"])
        self.terms = self.buckets // BUCKETS_PER_TERM
        self.ranks = <const uint32_t *>self.address(arrays["ranks"])
        self.positions = positions_in(stored.positions)
        frequencies, self.collection.documents, self.collection.k1 = collection
        self.collection.frequencies = <const uint32_t *>self.address(frequencies)
        cdef FieldStatistics *fields = <FieldStatistics *>fixed(
            self.owners, len(norms) * sizeof(FieldStatistics))
        for number, (each, stretch) in enumerate(zip(norms, bound_stretches)):
            fields[number] = FieldStatistics(<const float *>self.address(each), stretch)
        self.fields = fields

    cdef const void *address(self, array) except? NULL:
        """Returns the array's data pointer, and keeps the array alive as long as this part."""
        if array is None:
            return NULL
        self.owners.append(array)
        return <const void *><uintptr_t>array.ctypes.data
