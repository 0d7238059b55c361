"""Orders a query's terms, and finds them in a part."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport uint8_t, uint64_t
from libc.stdlib cimport qsort

from asc_core.ordering cimport float_bits, sort
from asc_core.reading.weights cimport checked_weight
from asc_core.simd.kernels cimport CACHE_LINE, WINDOW, prefetch
from asc_core.storage.postings cimport Header, bucket_of, hash_name, read_postings
from asc_core.storage.strings cimport String, compare

from asc_contract import limits

cdef size_t MAX_TERMS = limits.MAX_QUERY_TERMS


@cython.final
@cython.no_gc
cdef class WeightedTerms:
    def __cinit__(self, dict weights not None):
        """Drops the terms whose weight is 0. Raises ValueError for a bad term or weight."""
        cdef size_t i, count = 0, room = min(<size_t>len(weights), MAX_TERMS)
        # One allocation holds the sorted terms, the terms as given, and the keys that sort them.
        self.terms = <WeightedTerm *>PyMem_Malloc(
            room * (2 * sizeof(WeightedTerm) + sizeof(uint64_t)))
        if self.terms == NULL:
            raise MemoryError
        cdef WeightedTerm *given = self.terms + room
        cdef uint64_t *keys = <uint64_t *>(given + room)
        cdef Py_ssize_t length
        cdef const char *name
        cdef float weight
        cdef list names = []
        for term, value in weights.items():
            weight = checked_weight(term, value)
            if weight > 0 and count < room:
                names.append(term)
                name = PyUnicode_AsUTF8AndSize(term, &length)
                given[count] = WeightedTerm(name, length, hash_name(<const uint8_t *>name, length),
                                            weight)
                keys[count] = <uint64_t>float_bits(weight) << 32 | count
            count += weight > 0
        if count > room:
            raise ValueError(f"a query has {count} terms; the limit is {MAX_TERMS}")
        sort(keys, count)
        for i in range(count):
            self.terms[i] = given[<uint32_t>keys[i]]
        order_ties(self.terms, count)
        self.names, self.count = tuple(names), count

    def __dealloc__(self):
        PyMem_Free(self.terms)


cdef void order_ties(WeightedTerm *terms, size_t count) noexcept:
    cdef size_t end, first = 0
    for end in range(1, count + 1):
        if end == count or terms[end].weight != terms[first].weight:
            if end - first > 1:
                qsort(terms + first, end - first, sizeof(WeightedTerm), by_name)
            first = end


cdef int by_name(const void *left, const void *right) noexcept nogil:
    cdef const WeightedTerm *first = <const WeightedTerm *>left
    cdef const WeightedTerm *second = <const WeightedTerm *>right
    return compare(String(first.name, first.length, False),
                   String(second.name, second.length, False))


@cython.final
cdef class QueryTerms:
    """Each of a lookup's three stages runs for all the parts in turn, to overlap cache misses."""

    def __init__(self, Part part):
        self.part, self.buffer = part, Buffer()

    cdef void prefetch_buckets(self, WeightedTerms query) noexcept nogil:
        cdef size_t i
        for i in range(query.count):
            prefetch(self.part.term_table + bucket_of(query.terms[i].hash, self.part.buckets))

    cdef void prefetch_records(self, WeightedTerms query) noexcept nogil:
        """In a small part, cache misses on records dominate a search, so it prefetches more."""
        cdef size_t i, bucket, more = self.part.segments <= WINDOW
        cdef const char *record
        for i in range(query.count):
            bucket = bucket_of(query.terms[i].hash, self.part.buckets)
            record = <const char *>self.part.header_in(bucket)
            prefetch(record)
            if more:
                prefetch(record + CACHE_LINE)
                prefetch(self.part.header_in(min(bucket + 1, self.part.buckets - 1)))

    cdef int look_up(self, WeightedTerms query) except -1 nogil:
        cdef const Header *header
        cdef const WeightedTerm *term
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
