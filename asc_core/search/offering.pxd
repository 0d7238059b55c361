# Hands the documents that a kernel has harvested to the collector.
from libc.stdint cimport uint32_t, uint64_t

from asc_core.ordering cimport bits_float, sort
from asc_core.search.allowed cimport Allowed, allows, confirms
from asc_core.search.collector cimport Collector
from asc_core.search.rules cimport Rules
from asc_core.simd.kernels cimport Hit


cdef inline void offer_hits(Collector collector, Hit *hits, size_t count, const uint32_t *ranks,
                            const Allowed *allowed, Rules *rules) noexcept nogil:
    """Read as one number, a Hit is its score's bits << 32 | its slot."""
    cdef size_t i, kept = 0
    if allowed.phrases != NULL:
        offer_best_first(collector, <uint64_t *>hits, count, ranks, allowed, rules)
        return
    if allowed.masks != NULL:
        for i in range(count):
            hits[kept] = hits[i]
            kept += allows(allowed, hits[i].slot)
        count = kept
    collector.offer_slots(<uint64_t *>hits, count, ranks)


cdef inline void offer_best_first(Collector collector, uint64_t *hits, size_t count,
                                  const uint32_t *ranks, const Allowed *allowed,
                                  Rules *rules) noexcept nogil:
    """Stops at the threshold, so that the positions of the rest are never read."""
    cdef size_t i
    cdef uint32_t slot
    cdef float score
    sort(hits, count)
    for i in range(count):
        slot, score = <uint32_t>hits[i], bits_float(hits[i] >> 32)
        if not collector.reaches(score, 1):
            return
        if allows(allowed, slot) and confirms(allowed, slot, rules):
            collector.offer(score, ranks[slot])
