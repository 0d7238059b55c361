"""Orders a query's terms, and finds them in a part."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport uint8_t, uint64_t
from libc.stdlib cimport qsort

from asc_core.ordering cimport float_bits, sort
from asc_core.reading.weights cimport checked_weight
from asc_core.simd.kernels cimport CACHE_LINE, WINDOW, prefetch
from asc_core.storage.postings cimport Header, bucket_of, field_of, hash_name
from asc_core.storage.strings cimport String, compare

from asc_contract import limits
from asc_core.storage.term_names import field_prefix

cdef size_t MAX_TERMS = limits.MAX_QUERY_TERMS
cdef size_t MOST_INSERTED = 24  # an insertion sort beats qsort on this many terms or fewer
cdef list PREFIXES = [field_prefix(field) for field in range(limits.MAX_SEARCH_FIELDS)]


cdef Name name_in_field(str term, size_t field, list owners) except *:
    """Appends to `owners` the one object that the name points into."""
    cdef Py_ssize_t length
    cdef const char *text
    cdef bytes prefixed
    if field:
        prefixed = PREFIXES[field] + term.encode()
        text, length = prefixed, len(prefixed)
        owners.append(prefixed)
    else:
        text = PyUnicode_AsUTF8AndSize(term, &length)
        owners.append(term)
    return Name(text, length, hash_name(<const uint8_t *>text, length))


@cython.final
@cython.no_gc
cdef class WeightedTerms:
    def __cinit__(self, list by_field not None):
        """Takes each field's number, boost and weights by term, and drops the terms that weigh 0.

        Raises ValueError for a bad term or weight.
        """
        cdef size_t i, field, count = 0, room = 0
        cdef double boost
        cdef dict weights
        for _, _, weights in by_field:
            room = min(room + len(weights), MAX_TERMS)
        # One allocation holds the sorted terms, the terms as given, and the keys that sort them.
        self.terms = <WeightedTerm *>PyMem_Malloc(
            room * (2 * sizeof(WeightedTerm) + sizeof(uint64_t)))
        if self.terms == NULL:
            raise MemoryError
        cdef WeightedTerm *given = self.terms + room
        cdef uint64_t *keys = <uint64_t *>(given + room)
        cdef float weight
        self.owners = []
        for field, boost, weights in by_field:
            for term, value in weights.items():
                weight = checked_weight(term, value)
                if boost != 1:
                    weight = checked_weight(term, boost * weight)
                if weight > 0 and count < room:
                    given[count].name = name_in_field(<str>term, field, self.owners)
                    given[count].weight = weight
                    keys[count] = <uint64_t>float_bits(weight) << 32 | count
                count += weight > 0
        if count > room:
            scope = " in all its fields" * (len(by_field) > 1)
            raise ValueError(f"a query has {count} terms{scope}; the limit is {MAX_TERMS}")
        sort(keys, count)
        for i in range(count):
            self.terms[i] = given[<uint32_t>keys[i]]
        order_ties(self.terms, count)
        self.count = count

    @property
    def names(self):
        """As parts store them, in the query's own order."""
        return [each if type(each) is bytes else each.encode() for each in self.owners]

    def __dealloc__(self):
        PyMem_Free(self.terms)


cdef void order_ties(WeightedTerm *terms, size_t count) noexcept:
    cdef size_t end, first = 0
    for end in range(1, count + 1):
        if end == count or terms[end].weight != terms[first].weight:
            sort_by_name(terms + first, end - first)
            first = end


cdef inline void sort_by_name(WeightedTerm *terms, size_t count) noexcept:
    cdef size_t i, at
    cdef WeightedTerm term
    if count > MOST_INSERTED:
        qsort(terms, count, sizeof(WeightedTerm), by_name)
        return
    for i in range(1, count):
        term, at = terms[i], i
        while at and by_name(&term, terms + at - 1) < 0:
            terms[at] = terms[at - 1]
            at -= 1
        terms[at] = term


cdef inline int by_name(const void *left, const void *right) noexcept nogil:
    cdef Name first = (<const WeightedTerm *>left).name, second = (<const WeightedTerm *>right).name
    if first.length and second.length and first.text[0] != second.text[0]:  # spares a call
        return <uint8_t>first.text[0] - <uint8_t>second.text[0]
    return compare(String(first.text, first.length),
                   String(second.text, second.length))


@cython.final
cdef class QueryTerms:
    """Each of a lookup's three stages runs for all the parts in turn, to overlap cache misses."""

    def __init__(self, Part part):
        self.part, self.buffer = part, Buffer()

    cdef void prefetch_buckets(self, WeightedTerms query) noexcept nogil:
        cdef size_t i
        for i in range(query.count):
            prefetch(self.part.term_table
                     + bucket_of(query.terms[i].name.hash, self.part.buckets))

    cdef void prefetch_records(self, WeightedTerms query) noexcept nogil:
        """In a small part, cache misses on records dominate a search, so it prefetches more."""
        cdef size_t i, bucket, more = self.part.segments <= WINDOW
        cdef const char *record
        for i in range(query.count):
            bucket = bucket_of(query.terms[i].name.hash, self.part.buckets)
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
        self.count = self.text_fields = 0
        for i in range(query.count):
            term, postings = query.terms + i, self.postings + self.count
            header = self.part.find(term.name.text, term.name.length,
                                    bucket_of(term.name.hash, self.part.buckets))
            if header == NULL:
                continue
            self.part.read(header, postings)
            postings.weights.query_weight = term.weight
            if postings.norms != NULL:
                self.text_fields |= 1ULL << field_of(header)
                postings.weights.query_weight *= self.part.term_weight(header)
            self.count += 1
        return 0
