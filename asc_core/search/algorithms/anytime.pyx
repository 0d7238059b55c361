"""Anytime Ranking (Mackenzie, Petri and Moffat, 2021), with the threshold over-estimated as θ/μ.

A cluster's BoundSum adds each term's largest contribution in it. Clusters are visited by
descending BoundSum, each with MaxScore under its own maxima, until a BoundSum falls below θ/μ or
a budget is spent.
"""

cimport cython
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from asc_core.ordering cimport float_bits, sort
from asc_core.search.algorithms.maxscore cimport MaxScore
from asc_core.search.allowed cimport allows_any
from asc_core.search.blocks cimport Block, Blocks, add_block, with_room
from asc_core.search.buffer cimport fixed
from asc_core.search.collector cimport Collector
from asc_core.search.derived cimport Derivation, Impacts
from asc_core.search.part cimport Part
from asc_core.search.rules cimport expires
from asc_core.search.terms cimport QueryTerms
from asc_core.storage.cursor cimport start
from asc_core.storage.postings cimport OCTET


@cython.final
cdef class ClusterMaxima(Derivation):
    """One block per cluster that holds the term. A block's `end` is its cluster's number + 1."""

    cdef int take(self, const Impacts *impacts) except -1 nogil:
        cdef size_t i, first = 0, size = self.part.slots_per_cluster
        cdef size_t end = impacts.slots[0] // size + 1
        cdef size_t spanned = impacts.slots[impacts.count - 1] // size + 2 - end
        cdef Blocks *blocks = with_room(self, min(impacts.count, spanned))
        cdef float earlier_top = 0
        if blocks.count and blocks.items[blocks.count - 1].end == end:
            # The previous chunk ended inside this cluster, so redo the cluster's block.
            blocks.count -= 1
            earlier_top = blocks.items[blocks.count].top
        cdef Block *opening = blocks.items + blocks.count
        for i in range(impacts.count):
            if impacts.slots[i] >= end * size:
                add_block(blocks, impacts, first, i, end)
                first, end = i, impacts.slots[i] // size + 1
        add_block(blocks, impacts, first, impacts.count, end)
        opening.top = max(opening.top, earlier_top)
        return 0


@cython.final
cdef class Anytime(MaxScore):
    derives = ClusterMaxima

    cdef double *bound_sums  # by cluster
    cdef uint64_t *order  # sort keys: a BoundSum's float bits << 32 | its cluster
    cdef list buffers

    def __init__(self, Part part, QueryTerms terms, Collector collector):
        super().__init__(part, terms, collector)
        self.buffers = []
        self.bound_sums = <double *>fixed(self.buffers, part.clusters * sizeof(double))
        self.order = <uint64_t *>fixed(self.buffers, part.clusters * sizeof(uint64_t))

    cdef void run(self) noexcept nogil:
        cdef size_t count, visited = 0
        self.open_lists()
        self.sum_bounds()
        if self.rules.has_expired:
            return
        count = self.order_clusters()
        while visited < count and self.collector.reaches(
                self.bound_sums[<uint32_t>self.order[visited]], self.rules.mu):
            self.visit(<uint32_t>self.order[visited])
            visited += 1
            if (visited == self.rules.clusters or self.has_spent_budget()
                    or expires(&self.rules, self.terms.count)):
                break
        if visited < count:
            self.collector.skip(self.bound_sums[<uint32_t>self.order[visited]])
        self.scored.clusters = visited

    cdef inline const Blocks *maxima(self, size_t term) noexcept nogil:
        return <const Blocks *>self.derived_for(term)

    cdef void sum_bounds(self) noexcept nogil:
        cdef const Blocks *maxima
        cdef size_t term, i
        memset(self.bound_sums, 0, self.part.clusters * sizeof(double))
        for term in range(self.terms.count):
            maxima = self.maxima(term)
            if expires(&self.rules, maxima.count):
                return
            for i in range(maxima.count):
                self.bound_sums[maxima.items[i].end - 1] += (
                    self.lists[term].scale * maxima.items[i].top)

    cdef size_t order_clusters(self) noexcept nogil:
        """Sorts the clusters that can hold a hit by BoundSum, and returns how many there are."""
        cdef size_t cluster, count = 0, octets = self.part.slots_per_cluster // OCTET
        for cluster in range(self.part.clusters):
            self.bound_sums[cluster] = <float>self.bound_sums[cluster]  # MARGIN covers the rounding
            self.order[count] = <uint64_t>float_bits(self.bound_sums[cluster]) << 32 | cluster
            count += self.bound_sums[cluster] > 0 and allows_any(
                &self.allowed, cluster * octets, (cluster + 1) * octets)
        sort(self.order, count)
        return count

    cdef void visit(self, size_t cluster) noexcept nogil:
        cdef size_t term, size = self.part.slots_per_cluster
        cdef float top
        for term in range(self.terms.count):
            top = top_in(self.maxima(term), cluster)
            self.lists[term].bound = self.lists[term].scale * top
            if top:
                start(&self.lists[term].cursor, self.terms.postings + term, cluster * size)
        self.rank_lists()
        self.traverse((cluster + 1) * size)


cdef inline float top_in(const Blocks *maxima, size_t cluster) noexcept nogil:
    cdef const Block *block = maxima.items
    cdef size_t half, count = maxima.count
    while count > 1:
        half = count // 2
        block += half if block[half - 1].end <= cluster else 0
        count -= half
    return block.top if block.end == cluster + 1 else 0
