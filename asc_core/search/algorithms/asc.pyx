"""ASC: approximate search with segmented cluster maxima (Qiao et al., 2024), exact at mu = 1.

With the threshold θ and 0 < μ <= η <= 1, a cluster is skipped if MaxSBound < θ/μ and
AvgSBound < θ/η, and in any other cluster a segment is skipped if its bound is under θ/η.

Sorting every bound would cost more than the search. So segments are taken in bands of descending
bound, each a few times larger than the last, and a band is read in memory order. A cluster is
tested once, in the band that holds its MaxSBound, against the threshold at that time.

When k and the query are so large that little could be skipped, an exact search runs taat instead.
When clauses or a filter leave so few documents that the bounds would cost more, it scores them all.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport SIZE_MAX, uint16_t, uint32_t, uint64_t

from asc_core.ordering cimport select
from asc_core.search.algorithms.algorithm cimport Algorithm
from asc_core.search.algorithms.taat cimport Taat
from asc_core.search.allowed cimport allows_any, are_few
from asc_core.search.bounds cimport Bounds
from asc_core.search.buffer cimport fixed
from asc_core.search.collector cimport Collector
from asc_core.search.part cimport Part
from asc_core.search.rules cimport is_exact
from asc_core.search.scorer cimport Scorer
from asc_core.search.terms cimport QueryTerms
from asc_core.simd.dispatch cimport chosen_kernels
from asc_core.simd.kernels cimport Kernels
from asc_core.storage.postings cimport OCTET

cdef enum:
    # Smaller steps keep θ closer to its final value, but pass over the terms' lists more often.
    BAND_GROWTH = 3
    TIMED_FIRST_BAND = 32  # the most hits that the first band is sized for, under a time budget
    # Measured costs, where taat adding one entry costs 1. Pruning pays per hit and term, and more
    # in a long query, whose bounds are looser. taat pays per entry and per octet.
    PRUNING_COST = 5
    TERMS_PER_EXTRA_COST = 24
    OCTET_COST = 2
    SLIGHT_COST = 2000  # taat is chosen only if it saves at least this much


@cython.final
cdef class Asc(Algorithm):
    cdef Bounds bounds
    cdef Scorer scorer
    cdef Taat taat
    cdef const Kernels *kernels
    cdef uint32_t *band_clusters
    cdef uint32_t *band_segments
    cdef uint64_t *cluster_keys
    cdef list buffers

    def __init__(self, Part part, QueryTerms terms, Collector collector):
        super().__init__(part, terms, collector)
        self.bounds = Bounds(part)
        self.scorer = Scorer(part, terms, self.bounds, collector)
        self.scorer.rules = &self.rules
        self.taat = Taat(part, terms, collector)
        self.kernels = chosen_kernels()
        self.buffers = []
        self.band_clusters = <uint32_t *>fixed(self.buffers, part.clusters * sizeof(uint32_t))
        self.band_segments = <uint32_t *>fixed(self.buffers,
                                               part.segments_per_cluster * sizeof(uint32_t))
        self.cluster_keys = <uint64_t *>fixed(self.buffers, part.clusters * sizeof(uint64_t))

    cdef int reserve(self) except -1 nogil:
        self.taat.reserve()
        return self.bounds.reserve(self.terms.count)

    cdef void run(self) noexcept nogil:
        self.scorer.allowed, self.scorer.documents_scored = self.allowed, 0
        if (self.allowed.open_list != NULL and are_few(&self.allowed)
                and self.rules.clusters == SIZE_MAX):
            self.score_allowed()
        elif not is_exact(&self.rules) or self.collector.threshold > 0 or self.pruning_pays():
            self.prune()
        else:
            self.taat.scored, self.taat.allowed = self.scored, self.allowed
            self.taat.rules = self.rules
            self.taat.run()
            self.scored, self.rules = self.taat.scored, self.taat.rules

    cdef void score_allowed(self) noexcept nogil:
        cdef uint32_t octet, segment_end = 0, cluster_end = 0
        self.bounds.share_out(self.terms)
        cdef uint32_t most = self.bounds.most_of(0, self.terms.count)
        cdef size_t i
        self.scorer.eta = 1
        for i in range(self.allowed.open_octets):
            if self.scorer.batch.count == 0 and (self.rules.has_expired or self.has_spent_budget()):
                self.collector.skip(most * self.bounds.unit)
                break
            octet = self.allowed.open_list[i]
            self.scored.segments += octet >= segment_end
            self.scored.clusters += octet >= cluster_end
            segment_end = next_multiple(octet, self.part.octets_per_segment)
            cluster_end = next_multiple(octet, self.part.slots_per_cluster // OCTET)
            self.scorer.add(octet, most)
        self.scorer.flush()
        self.scored.documents = self.scorer.documents_scored

    cdef bint pruning_pays(self) noexcept nogil:
        cdef size_t i, terms = self.terms.count, cost = SLIGHT_COST + OCTET_COST * self.part.octets
        for i in range(terms):
            cost += self.terms.postings[i].octets.count
        cdef size_t hits = min(self.collector.k, self.allowed.open_octets)
        return (PRUNING_COST + terms // TERMS_PER_EXTRA_COST) * hits * terms < cost

    cdef void prune(self) noexcept nogil:
        self.scorer.eta = self.rules.eta
        self.bounds.compute(self.terms, &self.allowed, &self.rules)
        if self.rules.has_expired:
            return
        if self.rules.clusters < self.part.clusters:
            self.drop_clusters_after(self.rules.clusters)
        cdef size_t segments = self.first_band()
        cdef uint32_t least = self.bounds.least_reaching(self.collector.threshold)
        cdef uint32_t most = self.bounds.highest
        while least <= most:
            least = self.bounds.cut(segments, least, most)
            if not self.score_band(least, most):
                self.collector.skip(most * self.bounds.unit)
                break
            self.collector.tighten()
            most = least - 1
            least = self.bounds.least_reaching(self.collector.threshold)
            segments = min(segments * BAND_GROWTH, self.part.segments)
        self.scored.documents = self.scorer.documents_scored

    cdef void drop_clusters_after(self, size_t kept) noexcept nogil:
        cdef uint64_t *keys = self.cluster_keys
        cdef size_t i
        for i in range(self.part.clusters):
            keys[i] = <uint64_t>self.bounds.clusters[i] << 32 | i
        select(keys, self.part.clusters, kept)
        self.collector.skip((keys[kept] >> 32) * self.bounds.unit)
        for i in range(kept, self.part.clusters):
            self.bounds.clusters[<uint32_t>keys[i]] = 0

    cdef inline size_t first_band(self) noexcept nogil:
        """How many segments give a useful first threshold: an octet per hit, plus up to seven."""
        cdef size_t k = self.collector.k
        if self.rules.seconds < INFINITY:  # a band may be cut short, so start with the very best
            k = min(k, <size_t>TIMED_FIRST_BAND)
        return 1 + (k - 1 + min(k - 1, <size_t>7)) // self.part.octets_per_segment

    cdef bint score_band(self, uint16_t least, uint16_t most) noexcept nogil:
        """Scores the segments with bounds from `least` to `most`. False if time ran out."""
        cdef size_t i, cluster, segments_before
        cdef bint is_new, is_in_time = True
        for i in range(self.kernels.select(self.bounds.clusters, self.part.clusters, least,
                                           self.bounds.highest, 0, self.band_clusters)):
            cluster, segments_before = self.band_clusters[i], self.scored.segments
            is_new = self.bounds.clusters[cluster] <= most
            if self.rules.mu < 1 and is_new and self.skips(cluster):
                self.bounds.clusters[cluster] = 0  # so that no later band holds it
                continue
            is_in_time = self.queue_segments(cluster, least, most)
            self.scored.clusters += is_new and self.scored.segments > segments_before
            if not is_in_time:
                break
        self.scorer.flush()
        return is_in_time

    cdef bint skips(self, size_t cluster) noexcept nogil:
        cdef double unit = self.bounds.unit, best = self.bounds.clusters[cluster] * unit
        if (self.collector.reaches(best, self.rules.mu) or self.collector.reaches(
                self.bounds.cluster_mean(cluster) * unit, self.rules.eta)):
            return False
        self.collector.skip(best)
        return True

    cdef inline bint queue_segments(self, size_t cluster, uint16_t least,
                                    uint16_t most) noexcept nogil:
        """Queues the cluster's segments in the band. False if time ran out, checked per batch."""
        cdef size_t i, run = self.part.segments_per_cluster
        cdef uint32_t segment, octet, octets = self.part.octets_per_segment
        cdef uint16_t bound
        for i in range(self.kernels.select(self.bounds.segments + cluster * run, run, least, most,
                                           cluster * run, self.band_segments)):
            if self.scorer.batch.count < octets and (self.rules.has_expired
                                                     or self.has_spent_budget()):
                return False
            segment = self.band_segments[i]
            bound = self.bounds.segments[segment]
            if (allows_any(&self.allowed, segment * octets, (segment + 1) * octets)
                    and self.collector.keeps(bound * self.bounds.unit, self.rules.eta)):
                self.scored.segments += 1
                for octet in range(segment * octets, (segment + 1) * octets):
                    self.scorer.add(octet, bound)
        return True


cdef inline uint32_t next_multiple(uint32_t value, uint32_t step) noexcept nogil:
    return value - value % step + step
