"""Lets a test watch the collector, which Python cannot call."""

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
