"""Runs one search at a time over a part, with the GIL released."""

cimport cython
from libc.stdint cimport uint32_t

from asc_core.ordering cimport bits_float
from asc_core.search.algorithms.algorithm cimport Algorithm, Counters
from asc_core.search.buffer cimport Buffer
from asc_core.search.collector cimport Collector
from asc_core.search.part cimport Part
from asc_core.search.terms cimport QueryTerms

from reprlib import repr as brief

from asc_core.search.algorithms.asc import Asc
from asc_core.search.algorithms.daat import Daat

ALGORITHMS = {"asc": Asc, "daat": Daat}


@cython.final
cdef class Answer:
    """One shard's hits, best first."""

    cdef readonly list ids, scores
    cdef readonly double missed_bound
    cdef readonly size_t clusters_scored, segments_scored, documents_scored
    cdef readonly bytes ranks  # uint32, one a hit: the key to its stored fields
    cdef public dict fields


@cython.final
cdef class Searcher:
    cdef Part part
    cdef QueryTerms terms
    cdef Collector collector
    cdef dict algorithms
    cdef Buffer ranks_buffer
    cdef cython.pymutex busy

    def __init__(self, Part part):
        self.part = part
        self.terms = QueryTerms(part)
        self.collector = Collector()
        self.algorithms = {
            name: kind(part, self.terms, self.collector) for name, kind in ALGORITHMS.items()}
        self.ranks_buffer = Buffer()

    def search(self, dict weights, k, float threshold, name, double mu, double eta):
        """Raises ValueError for a bad term, weight or option."""
        cdef Algorithm algorithm = self.algorithms.get(name)
        if algorithm is None:
            raise ValueError(f"algorithm must be one of {', '.join(ALGORITHMS)}, not {brief(name)}")
        with self.busy:
            self.terms.load(weights)
            algorithm.prepare(mu, eta)
            algorithm.scored = Counters(0, 0, 0)
            # One more than the part holds, so that no threshold forms where k is out of reach.
            self.collector.reset(min(k, self.part.documents + 1), threshold)
            if self.terms.count:
                with nogil:
                    algorithm.run()
                    self.collector.finish()
            return self.answer(algorithm.scored)

    cdef Answer answer(self, Counters scored):
        cdef size_t i, count = self.collector.count
        cdef uint32_t *ranks = <uint32_t *>self.ranks_buffer.reserve(count * sizeof(uint32_t))
        cdef Answer answer = Answer.__new__(Answer)
        for i in range(count):
            ranks[i] = ~<uint32_t>self.collector.keys[i]
        answer.ids = self.part.ids_at(ranks, count)
        answer.scores = [bits_float(self.collector.keys[i] >> 32) for i in range(count)]
        answer.ranks = (<char *>ranks)[:count * sizeof(uint32_t)]
        answer.missed_bound = self.collector.missed_bound()
        answer.clusters_scored = scored.clusters
        answer.segments_scored = scored.segments
        answer.documents_scored = scored.documents
        answer.fields = {}
        return answer
