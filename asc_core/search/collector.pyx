"""The top k of one part's search. It settles ties, and keeps the threshold and the missed bound.

Hits are appended unsorted and cut back to the best k whenever the buffer fills. At large k that
costs far less than a heap.

Most of the hits that a deep search finds are beaten later. So those that come in batches first wait
in a list, while a histogram of their scores raises the threshold. Only the ones that still reach it
in the end have their ranks read and are compared with each other.

When hits are collapsed, cutting back first drops all but the best hit of each group. So the
threshold is the k-th group's score, and every algorithm prunes by it as it would by any other.
"""

cimport cython
from libc.string cimport memcpy, memset

from asc_core.ordering cimport select, sort
from asc_core.simd.kernels cimport prefetch

cdef enum:
    LEAST_DEEP_K = 64  # for fewer hits, selecting among them costs less than a histogram
    # A bin is a score's leading 17 bits, so its lower edge is within 0.4% of its scores. The first
    # bit is the sign, which is 0.
    BIN_SHIFT = 15
    BINS = 1 << 16
    WAITING_PER_HIT = 4  # the list's room, as a multiple of k


@cython.final
cdef class Collector:
    def __init__(self):
        self.buffer, self.histogram_buffer, self.places_buffer = Buffer(), Buffer(), Buffer()

    cdef int reset(self, size_t k, float threshold) except -1 nogil:
        self.k = self.slack = k
        self.capacity = 2 * k
        self.keys = <uint64_t *>self.buffer.reserve((2 + WAITING_PER_HIT) * k * sizeof(uint64_t))
        self.waiting = self.keys + 2 * k
        self.count = self.waiting_count = 0
        self.threshold = threshold
        self.missed, self.groups = 0, NULL
        if k >= LEAST_DEEP_K:
            self.histogram.bins = <uint32_t *>self.histogram_buffer.reserve(BINS * sizeof(uint32_t))
            clear(&self.histogram)
        return 0

    cdef int collapse(self, const uint32_t *groups, size_t count) except -1 nogil:
        """Keeps one hit for each of `count` groups, until the next `reset`."""
        self.groups = groups
        self.places = <uint32_t *>self.places_buffer.reserve(count * sizeof(uint32_t))
        return 0

    cdef void tighten_often(self) noexcept nogil:
        """Cuts back more often, for algorithms that test each document against the threshold."""
        self.capacity, self.slack = self.k, 1 + self.k // 16

    cdef void offer_slots(self, const uint64_t *hits, size_t count,
                          const uint32_t *ranks) noexcept nogil:
        """Offers hits that are each a positive score's bits << 32 | a slot."""
        cdef size_t step
        self.ranks = ranks
        if self.k < LEAST_DEEP_K or self.groups != NULL:  # the histogram cannot tell groups apart
            self.rank_hits(hits, count)
            return
        while count:
            if self.waiting_count == WAITING_PER_HIT * self.k:
                self.make_room()
            step = min(count, WAITING_PER_HIT * self.k - self.waiting_count)
            memcpy(self.waiting + self.waiting_count, hits, step * sizeof(uint64_t))
            count_scores(&self.histogram, hits, step)
            self.threshold = max(self.threshold, edge_reached_by(&self.histogram, self.k))
            self.waiting_count += step
            hits += step
            count -= step

    cdef void make_room(self) noexcept nogil:
        self.drop_beaten()
        if 2 * self.waiting_count > WAITING_PER_HIT * self.k:  # they tie, or nearly
            self.rank_hits(self.waiting, self.waiting_count)
            self.waiting_count = 0

    cdef void drop_beaten(self) noexcept nogil:
        cdef uint64_t hit, least = <uint64_t>float_bits(self.threshold) << 32
        cdef uint64_t *waiting = self.waiting
        cdef size_t i, kept = 0
        for i in range(self.waiting_count):
            waiting[kept] = hit = waiting[i]
            kept += hit >= least
        self.waiting_count = kept

    cdef void rank_hits(self, const uint64_t *hits, size_t count) noexcept nogil:
        cdef const uint32_t *ranks = self.ranks
        cdef size_t i
        for i in range(count):
            prefetch(ranks + <uint32_t>hits[i])
        for i in range(count):
            self.offer(bits_float(hits[i] >> 32), ranks[<uint32_t>hits[i]])

    cdef void tighten(self) noexcept nogil:
        """Raises the threshold to the k-th score in `keys`."""
        if self.groups != NULL:
            self.keep_best_of_groups()
        if self.count >= self.k:
            select(self.keys, self.count, self.k - 1)
            self.keep_first_k()

    cdef void keep_best_of_groups(self) noexcept nogil:
        cdef const uint32_t *groups = self.groups
        cdef uint32_t *places = self.places
        cdef uint64_t *keys = self.keys
        cdef size_t i, kept = 0
        cdef uint32_t group, place
        for i in range(self.count):
            prefetch(groups + self.rank(i))
        for i in range(self.count):
            group = groups[self.rank(i)]
            place = places[group]
            if place:
                keys[place - 1] = max(keys[place - 1], keys[i])
            else:
                keys[kept] = keys[i]
                kept += 1
                places[group] = kept if group else 0
        for i in range(kept):
            places[groups[self.rank(i)]] = 0
        self.count, self.capacity = kept, self.k + self.slack

    cdef void keep_first_k(self) noexcept nogil:
        self.count, self.capacity = self.k, self.k + self.slack
        self.threshold = max(self.threshold, self.score(self.k - 1))

    cdef void finish(self) noexcept nogil:
        """Leaves the hits in `keys`, best first."""
        self.drop_beaten()
        self.rank_hits(self.waiting, self.waiting_count)
        # Sorting a few more costs less than selecting first.
        if 4 * self.count > 5 * self.k or self.groups != NULL:
            self.tighten()
        sort(self.keys, self.count)
        if self.count >= self.k:
            self.keep_first_k()


cdef inline void clear(Histogram *histogram) noexcept nogil:
    if histogram.total:
        memset(histogram.bins + histogram.first, 0,
               (histogram.last + 1 - histogram.first) * sizeof(uint32_t))
    histogram.first, histogram.last, histogram.total = BINS, 0, 0


cdef inline void count_scores(Histogram *histogram, const uint64_t *hits,
                              size_t count) noexcept nogil:
    cdef size_t i, bin, first = histogram.first, last = histogram.last
    for i in range(count):
        bin = hits[i] >> 32 + BIN_SHIFT
        histogram.bins[bin] += 1
        first, last = min(first, bin), max(last, bin)
    histogram.first, histogram.last = first, last
    histogram.total += count


cdef inline float edge_reached_by(Histogram *histogram, size_t k) noexcept nogil:
    """The highest lower edge of a bin that k scores reach, or 0. Forgets the scores below it."""
    cdef size_t first = histogram.first, total = histogram.total
    if total < k:
        return 0
    while total - histogram.bins[first] >= k:
        total -= histogram.bins[first]
        histogram.bins[first] = 0
        first += 1
    histogram.first, histogram.total = first, total
    return bits_float(first << BIN_SHIFT)
