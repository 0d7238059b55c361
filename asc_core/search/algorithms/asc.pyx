"""ASC: approximate search with segmented cluster maxima (Qiao et al., 2024), exact at mu = 1.

With the threshold θ and 0 < μ <= η <= 1, a cluster is skipped if MaxSBound < θ/μ and
AvgSBound < θ/η, and in any other cluster a segment is skipped if its bound is under θ/η.

Sorting every bound would cost more than the search. So segments are taken in bands of descending
bound, each a few times larger than the last, and a band is read in memory order. A cluster is
judged once, in the band that holds its MaxSBound.
"""

cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from asc_core.search.algorithms.algorithm cimport Algorithm
from asc_core.search.bounds cimport Bounds
from asc_core.search.buffer cimport Buffer
from asc_core.search.collector cimport Collector
from asc_core.search.part cimport Part
from asc_core.search.scorer cimport Scorer
from asc_core.search.terms cimport QueryTerms
from asc_core.simd.kernels cimport Kernels

cdef enum:
    BAND_GROWTH = 4


cdef enum Verdict:
    UNSEEN
    SKIPPED
    KEPT


@cython.final
cdef class Asc(Algorithm):
    cdef double mu, eta
    cdef Bounds bounds
    cdef Scorer scorer
    cdef uint8_t *verdicts  # by cluster
    cdef uint32_t *band_clusters
    cdef uint32_t *band_segments
    cdef Buffer verdicts_buffer, clusters_buffer, segments_buffer

    def __init__(self, Part part, QueryTerms terms, Collector collector):
        super().__init__(part, terms, collector)
        self.bounds = Bounds(part)
        self.scorer = Scorer(part, terms, collector)
        self.verdicts_buffer = Buffer()
        self.clusters_buffer, self.segments_buffer = Buffer(), Buffer()
        self.verdicts = <uint8_t *>self.verdicts_buffer.reserve(part.clusters)
        self.band_clusters = <uint32_t *>self.clusters_buffer.reserve(4 * part.clusters)
        self.band_segments = <uint32_t *>self.segments_buffer.reserve(4 * part.segments)

    cdef int prepare(self, double mu, double eta) except -1:
        self.mu, self.eta = mu, eta
        return self.bounds.reserve(self.terms.count)

    cdef void run(self) noexcept nogil:
        self.bounds.compute(self.terms)
        memset(self.verdicts, UNSEEN, self.part.clusters)
        self.scorer.documents_scored = 0
        cdef size_t clusters = self.first_band()
        cdef uint32_t least = self.bounds.least_reaching(self.collector.threshold)
        cdef uint32_t most = self.bounds.highest
        while least <= most:
            least = self.bounds.cut(clusters, least, most)
            self.visit(self.gather(least, most))
            self.collector.tighten()
            most = least - 1
            least = self.bounds.least_reaching(self.collector.threshold)
            clusters = min(clusters * BAND_GROWTH, self.part.clusters)
        self.scored.documents = self.scorer.documents_scored

    cdef inline size_t first_band(self) noexcept nogil:
        """Enough clusters for a useful threshold."""
        return min(self.collector.k, 8 + self.collector.k // 8)

    cdef size_t gather(self, uint16_t least, uint16_t most) noexcept nogil:
        cdef const Kernels *kernels = self.bounds.kernels
        cdef size_t i, first, count = 0, run = self.part.segments_per_cluster
        for i in range(kernels.select(self.bounds.clusters, self.part.clusters, least,
                                      self.bounds.highest, 0, self.band_clusters)):
            first = self.band_clusters[i] * run
            count += kernels.select(self.bounds.segments + first, run, least, most, first,
                                    self.band_segments + count)
        return count

    cdef void visit(self, size_t count) noexcept nogil:
        cdef uint32_t segment, octet, octets = self.part.octets_per_segment
        cdef double bound
        cdef size_t i
        for i in range(count):
            segment = self.band_segments[i]
            bound = self.bounds.segments[segment] * self.bounds.unit
            if self.collector.reaches(bound, self.eta) and self.keeps(
                    segment // <uint32_t>self.part.segments_per_cluster):
                self.scored.segments += 1
                for octet in range(segment * octets, (segment + 1) * octets):
                    self.scorer.add(octet)
            else:
                self.collector.skip(bound)
        self.scorer.flush()

    cdef inline bint keeps(self, uint32_t cluster) noexcept nogil:
        cdef double unit = self.bounds.unit
        cdef bint kept
        if self.verdicts[cluster] == UNSEEN:
            kept = (self.collector.reaches(self.bounds.clusters[cluster] * unit, self.mu)
                    or self.collector.reaches(self.bounds.cluster_mean(cluster) * unit, self.eta))
            self.verdicts[cluster] = KEPT if kept else SKIPPED
            self.scored.clusters += kept
        return self.verdicts[cluster] == KEPT
