"""ASC: approximate search with segmented cluster maxima (Qiao et al., 2024), exact at mu = 1.

With the threshold θ and 0 < μ <= η <= 1, a cluster is skipped if MaxSBound < θ/μ and
AvgSBound < θ/η, and in any other cluster a segment is skipped if its bound is under θ/η.

Sorting every bound would cost more than the search. So segments are taken in bands of descending
bound, each a few times larger than the last, and a band is read in memory order. A cluster is
tested once, in the band that holds its MaxSBound, against the threshold at that time.

When k and the query are so large that little could be skipped, it runs taat instead. μ and η play
no part in that choice, so that an approximate search never takes the slower way.
When clauses or a filter leave so few documents that the bounds would cost more, it scores them all.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport SIZE_MAX, UINT16_MAX, uint16_t, uint32_t, uint64_t

from asc_core.ordering cimport select
from asc_core.search.algorithms.algorithm cimport Algorithm
from asc_core.search.algorithms.taat cimport Taat
from asc_core.search.allowed cimport allows_any, are_few
from asc_core.search.bounds cimport Bounds, least_units
from asc_core.search.buffer cimport fixed
from asc_core.search.collector cimport Collector
from asc_core.search.part cimport Part
from asc_core.search.rules cimport has_budget
from asc_core.search.scorer cimport BATCH, Scorer
from asc_core.search.terms cimport QueryTerms
from asc_core.simd.dispatch cimport chosen_kernels
from asc_core.simd.kernels cimport Kernels
from asc_core.storage.postings cimport OCTET

cdef enum:
    # Smaller steps keep θ closer to its final value, but pass over the terms' lists more often.
    BAND_GROWTH = 3
    TIMED_FIRST_BAND = 32  # the most hits that the first band is sized for, under a time budget
    SPARSE_CLUSTERS = 8  # if a band is in more than one cluster in this many, all are scanned
    # Measured costs, where taat adding one entry costs 1. Pruning pays per hit and term, and more
    # in a long query, whose bounds are looser. taat pays per entry and per octet.
    PRUNING_COST = 3
    TERMS_PER_EXTRA_COST = 40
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
        self.band_segments = <uint32_t *>fixed(self.buffers, part.segments * sizeof(uint32_t))
        self.cluster_keys = <uint64_t *>fixed(self.buffers, part.clusters * sizeof(uint64_t))

    cdef int reserve(self) except -1 nogil:
        self.taat.reserve()
        return self.bounds.reserve(self.terms.count)

    cdef void run(self) noexcept nogil:
        self.scorer.allowed, self.scorer.documents_scored = self.allowed, 0
        if (self.allowed.open_list != NULL and are_few(&self.allowed)
                and self.rules.clusters == SIZE_MAX):
            self.score_allowed()
        elif has_budget(&self.rules) or self.collector.threshold > 0 or self.pruning_pays():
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
        cdef uint32_t least, most = self.bounds.highest
        while self.least_reaching(1) <= most:
            if self.least_reaching(self.rules.eta) > most:
                self.skip_segments(0, self.part.clusters, 1, most)
                break
            # η must not move the cut: a band that began lower would be scored under an older θ.
            least = self.bounds.cut(segments, self.least_reaching(1), most)
            if not self.score_band(segments, least, most):
                self.collector.skip(most * self.bounds.unit)
                break
            self.collector.tighten()
            most = least - 1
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

    cdef bint score_band(self, size_t segments, uint16_t least, uint16_t most) noexcept nogil:
        """Scores the segments with bounds from `least` to `most`. False if time ran out.

        There are about `segments` of them. It takes as many clusters at once as should fill a
        batch, so that θ is never far behind.
        """
        cdef size_t end, first = 0, octets = segments * self.part.octets_per_segment
        cdef size_t step = 1 + self.part.clusters * BATCH // octets
        cdef bint is_in_time = True
        while is_in_time and first < self.part.clusters:
            end = min(first + step, self.part.clusters)
            is_in_time = self.queue_clusters(first, end, least, most)
            first = end
        self.scorer.flush()
        return is_in_time

    cdef bint queue_clusters(self, size_t first, size_t end, uint16_t least,
                             uint16_t most) noexcept nogil:
        """Queues those of these clusters' segments in the band that pass. False if time ran out."""
        cdef uint32_t passing = max(least, self.least_reaching(self.rules.eta))
        if passing > least:
            self.skip_segments(first, end, least, min(passing - 1, most))
        if passing > most:
            return True
        if self.rules.mu < self.rules.eta:
            self.skip_clusters(first, end, passing, most)
        cdef size_t clusters = self.list_clusters(first, end, passing, UINT16_MAX)
        cdef size_t count = self.list_segments(first, end, clusters, passing, most)
        cdef size_t queued = self.queue_segments(count)
        if queued:
            self.scored.segments += queued
            self.count_new_clusters(clusters, self.band_segments[queued - 1], most)
        return queued == count

    cdef inline void count_new_clusters(self, size_t clusters, uint32_t last_segment,
                                        uint16_t most) noexcept nogil:
        """Counts those of `band_clusters`, up to the segment's, that no earlier band held."""
        cdef uint32_t cluster, new = 0, last = last_segment // self.part.segments_per_cluster
        for cluster in self.band_clusters[:clusters]:
            new += (cluster <= last) & (self.bounds.clusters[cluster] <= most)
        self.scored.clusters += new

    cdef void skip_segments(self, size_t first, size_t end, uint32_t least,
                            uint32_t most) noexcept nogil:
        """Records the highest of the bounds from `least` to `most`, if it could hide a hit."""
        cdef uint16_t highest = 0
        cdef size_t i, clusters
        least = max(least, self.least_reaching(1),
                    least_units(self.collector.missed, self.bounds.unit))
        if least <= most:
            clusters = self.list_clusters(first, end, least, UINT16_MAX)
            for i in range(self.list_segments(first, end, clusters, least, most)):
                highest = max(highest, self.bounds.segments[self.band_segments[i]])
            self.collector.skip(highest * self.bounds.unit)

    cdef void skip_clusters(self, size_t first, size_t end, uint16_t least,
                            uint16_t most) noexcept nogil:
        """Drops the clusters of the band in which MaxSBound < θ/μ and AvgSBound < θ/η."""
        cdef uint32_t cluster, safe = self.least_reaching(self.rules.mu)
        cdef uint16_t highest = 0
        cdef size_t i
        if safe <= least:
            return
        cdef double needed = self.collector.threshold / (self.rules.eta * self.bounds.unit)
        for i in range(self.list_clusters(first, end, least, min(safe - 1, most))):
            cluster = self.band_clusters[i]
            if self.bounds.cluster_mean(cluster) < needed:
                highest = max(highest, self.bounds.clusters[cluster])
                self.bounds.drop_cluster(cluster)
        self.collector.skip(highest * self.bounds.unit)

    cdef inline size_t list_clusters(self, size_t first, size_t end, uint16_t least,
                                     uint16_t most) noexcept nogil:
        """Puts those with a MaxSBound from `least` to `most` in `band_clusters`."""
        return self.kernels.select(self.bounds.clusters + first, end - first, least, most, first,
                                   self.band_clusters)

    cdef size_t list_segments(self, size_t first, size_t end, size_t clusters, uint16_t least,
                              uint16_t most) noexcept nogil:
        """Puts the allowed ones with a bound from `least` to `most` in `band_segments`.

        Only the first `clusters` of `band_clusters`, which lie from `first` up to `end`, have any.
        """
        cdef size_t i, start, found = 0, run = self.part.segments_per_cluster
        # A cluster budget drops too many clusters to zero their segments' bounds.
        if clusters * SPARSE_CLUSTERS > end - first and self.rules.clusters >= self.part.clusters:
            found = self.kernels.select(self.bounds.segments + first * run, (end - first) * run,
                                        least, most, first * run, self.band_segments)
        else:
            for i in range(clusters):
                start = self.band_clusters[i] * run
                found += self.kernels.select(self.bounds.segments + start, run, least, most, start,
                                             self.band_segments + found)
        return found if self.allowed.masks == NULL else self.keep_allowed(found)

    cdef size_t keep_allowed(self, size_t count) noexcept nogil:
        """Drops from `band_segments` those without an allowed document."""
        cdef size_t i, segment, kept = 0, octets = self.part.octets_per_segment
        for i in range(count):
            self.band_segments[kept] = segment = self.band_segments[i]
            kept += allows_any(&self.allowed, segment * octets, (segment + 1) * octets)
        return kept

    cdef size_t queue_segments(self, size_t count) noexcept nogil:
        """Returns how many of `band_segments` it queued before time ran out, checked per batch."""
        cdef size_t queued = 0
        while queued < count:
            if self.scorer.batch.count < self.part.octets_per_segment and (
                    self.rules.has_expired or self.has_spent_budget()):
                break
            queued += self.scorer.add_segments(self.band_segments + queued, count - queued)
        return queued

    cdef inline uint32_t least_reaching(self, double factor) noexcept nogil:
        """The lowest bound that reaches θ / factor."""
        return least_units(self.collector.threshold / factor, self.bounds.unit)


cdef inline uint32_t next_multiple(uint32_t value, uint32_t step) noexcept nogil:
    return value - value % step + step
