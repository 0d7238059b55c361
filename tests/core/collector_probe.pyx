"""Lets a test watch the collector, which Python cannot call."""

from libc.stdint cimport uint32_t, uint64_t

from asc_core.ordering cimport float_bits
from asc_core.search.collector cimport Collector


def thresholds(k, carried, scores, closely):
    """The threshold after each offer, and at the end."""
    cdef Collector collector = Collector()
    collector.reset(k, carried)
    if closely:
        collector.tighten_often()
    seen = []
    for rank, score in enumerate(scores):
        collector.offer(score, rank)
        seen.append(collector.threshold)
    collector.finish()
    return [*seen, collector.threshold]


def collect_batches(Collector collector, k, carried, batches, bytes ranks):
    """Offers batches of (score, slot). Returns the threshold after each, and the (score, rank)s."""
    cdef uint64_t hits[512]
    collector.reset(k, carried)
    seen = []
    for batch in batches:
        for i, (score, slot) in enumerate(batch):
            hits[i] = <uint64_t>float_bits(score) << 32 | <uint32_t>slot
        collector.offer_slots(hits, len(batch), <const uint32_t *><const char *>ranks)
        seen.append(collector.threshold)
    collector.finish()
    return seen, [(collector.score(i), collector.rank(i)) for i in range(collector.count)]


def new_collector():
    return Collector()
