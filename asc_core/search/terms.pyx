"""Orders a query's terms, and finds them in a part."""

cimport cython
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport uint8_t, uint64_t
from libc.stdlib cimport qsort

from asc_core.ordering cimport float_bits, sort
from asc_core.reading.weights cimport checked_weight
from asc_core.search.buffer cimport CACHE_LINE
from asc_core.simd.kernels cimport WINDOW, prefetch
from asc_core.storage.postings cimport Header, bucket_of, hash_name, read_postings
from asc_core.storage.strings cimport String, compare

from asc_contract import limits

cdef size_t MAX_TERMS = limits.MAX_QUERY_TERMS


@cython.final
cdef class Query:
    def __init__(self):
        self.buffer, self.keys_buffer = Buffer(), Buffer()

    cdef int load(self, dict weights) except -1:
        """Raises ValueError for a bad term or weight. The names are borrowed from `weights`."""
        cdef size_t i, count = 0, room = len(weights)
        self.terms = <Wanted *>self.buffer.reserve(2 * room * sizeof(Wanted))
        cdef uint64_t *keys = <uint64_t *>self.keys_buffer.reserve(room * sizeof(uint64_t))
        cdef Wanted *given = self.terms + room
        cdef Py_ssize_t length
        cdef const char *name
        cdef float weight
        for term, value in weights.items():
            weight = checked_weight(term, value)
            if weight > 0 and count < room:
                name = PyUnicode_AsUTF8AndSize(term, &length)
                given[count] = Wanted(name, length, hash_name(<const uint8_t *>name, length),
                                      weight)
                keys[count] = <uint64_t>float_bits(weight) << 32 | count
                count += 1
        if count > MAX_TERMS:
            raise ValueError(f"a query has {count} terms; the limit is {MAX_TERMS}")
        sort(keys, count)
        for i in range(count):
            self.terms[i] = given[<uint32_t>keys[i]]
        order_ties(self.terms, count)
        self.count = count
        return 0


cdef void order_ties(Wanted *terms, size_t count) noexcept:
    cdef size_t end, first = 0
    for end in range(1, count + 1):
        if end == count or terms[end].weight != terms[first].weight:
            if end - first > 1:
                qsort(terms + first, end - first, sizeof(Wanted), by_name)
            first = end


cdef int by_name(const void *left, const void *right) noexcept nogil:
    cdef const Wanted *first = <const Wanted *>left
    cdef const Wanted *second = <const Wanted *>right
    return compare(String(first.name, first.length, False),
                   String(second.name, second.length, False))


@cython.final
cdef class QueryTerms:
    """Its three stages run apart, so that the terms, in all the parts, wait for memory together."""

    def __init__(self, Part part):
        self.part, self.buffer = part, Buffer()

    cdef void prefetch_buckets(self, Query query) noexcept:
        cdef size_t i
        for i in range(query.count):
            prefetch(self.part.term_table + bucket_of(query.terms[i].hash, self.part.buckets))

    cdef void prefetch_records(self, Query query) noexcept:
        """In a small part, waiting for them is much of a search, so it fetches more of them."""
        cdef size_t i, bucket, more = self.part.segments <= WINDOW
        cdef const char *record
        for i in range(query.count):
            bucket = bucket_of(query.terms[i].hash, self.part.buckets)
            record = <const char *>self.part.header_in(bucket)
            prefetch(record)
            if more:
                prefetch(record + CACHE_LINE)
                prefetch(self.part.header_in(min(bucket + 1, self.part.buckets - 1)))

    cdef int look_up(self, Query query) except -1:
        cdef const Header *header
        cdef const Wanted *term
        cdef Postings *postings
        cdef size_t i
        self.postings = <Postings *>self.buffer.reserve(query.count * sizeof(Postings))
        self.count = 0
        for i in range(query.count):
            term, postings = query.terms + i, self.postings + self.count
            header = self.part.find(term.name, term.length, bucket_of(term.hash, self.part.buckets))
            if header == NULL:
                continue
            read_postings(header, self.part.octets, self.part.segments, postings)
            postings.weights.query_weight = term.weight
            if self.part.term_weights != NULL:
                postings.weights.query_weight *= self.part.term_weights[header.number]
            self.count += 1
        return 0
