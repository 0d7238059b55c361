cimport cython
from libc.stdint cimport uint32_t, uint64_t

from asc_core.ordering cimport bits_float, float_bits
from asc_core.search.buffer cimport Buffer


cdef extern from *:
    # Bounds are multiplied by this factor, to cover the few float32 roundings, of 6e-8 each, by
    # which a score can exceed its exact value.
    const double MARGIN "(1 + 1e-6)"


cdef struct Histogram:
    # Counts of hits by the leading bits of their scores. Bins outside first..last are zero.
    uint32_t *bins
    size_t first, last, total


@cython.final
cdef class Collector:
    # No document that scores less can be a hit. It is 0 until k hits have been found, here or on
    # other shards, and it never falls.
    cdef float threshold
    cdef double missed  # the highest bound of what was skipped
    # A key is a score's bits << 32 | the inverted id rank, so the better hit has the larger key.
    cdef uint64_t *keys
    cdef size_t count, k
    cdef size_t capacity, slack  # at `capacity` keys, it keeps k and sets capacity to k + slack
    cdef Buffer buffer
    # Hits whose ranks have not been read yet, each as its score's bits << 32 | its slot.
    cdef uint64_t *waiting
    cdef size_t waiting_count
    cdef const uint32_t *ranks
    cdef Histogram histogram
    cdef Buffer histogram_buffer
    cdef const uint32_t *groups  # by rank, with 0 for a document that stands alone; or NULL
    cdef uint32_t *places  # by group: 1 plus the index of its best key; all zeros between uses
    cdef Buffer places_buffer

    cdef int reset(self, size_t k, float threshold) except -1 nogil
    cdef int collapse(self, const uint32_t *groups, size_t count) except -1 nogil
    cdef void tighten_often(self) noexcept nogil
    cdef void offer_slots(self, const uint64_t *hits, size_t count,
                          const uint32_t *ranks) noexcept nogil
    cdef void make_room(self) noexcept nogil
    cdef void drop_beaten(self) noexcept nogil
    cdef void rank_hits(self, const uint64_t *hits, size_t count) noexcept nogil
    cdef void tighten(self) noexcept nogil
    cdef void keep_best_of_groups(self) noexcept nogil
    cdef void keep_first_k(self) noexcept nogil
    cdef void finish(self) noexcept nogil

    cdef inline void offer(self, float score, uint32_t rank) noexcept nogil:
        self.keys[self.count] = <uint64_t>float_bits(score) << 32 | ~rank
        self.count += score >= self.threshold
        if self.count == self.capacity:
            self.tighten()

    cdef inline bint reaches(self, double bound, double factor) noexcept nogil:
        """Whether bound >= threshold / factor. Equality counts, as a tie can still win by id."""
        return bound * factor >= self.threshold

    cdef inline bint nearly_reaches(self, double total) noexcept nogil:
        """Whether a sum could round to the threshold or more."""
        return self.reaches(total, MARGIN)

    cdef inline bint keeps(self, double bound, double factor) noexcept nogil:
        """As `reaches`, but a bound that fails is also recorded as skipped."""
        if self.reaches(bound, factor):
            return True
        self.skip(bound)
        return False

    cdef inline void skip(self, double bound) noexcept nogil:
        """Records that documents with scores up to `bound` were not scored."""
        self.missed = max(self.missed, bound)

    cdef inline float score(self, size_t index) noexcept nogil:
        return bits_float(self.keys[index] >> 32)

    cdef inline uint32_t rank(self, size_t index) noexcept nogil:
        return ~<uint32_t>self.keys[index]
