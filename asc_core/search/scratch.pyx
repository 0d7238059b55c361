"""The algorithms and their working memory, which one search uses at a time."""

cimport cython

from asc_core.search.algorithms.anytime import Anytime
from asc_core.search.algorithms.asc import Asc
from asc_core.search.algorithms.bmw import Bmw
from asc_core.search.algorithms.daat import Daat
from asc_core.search.algorithms.maxscore import MaxScore
from asc_core.search.algorithms.saat import Saat
from asc_core.search.algorithms.taat import Taat
from asc_core.search.algorithms.vbmw import Vbmw
from asc_core.search.algorithms.wand import Wand

KINDS = {
    kind.__name__.lower(): kind
    for kind in (Asc, Anytime, MaxScore, Wand, Bmw, Vbmw, Saat, Daat, Taat)
}


@cython.final
cdef class Scratch:
    def __init__(self):
        self.lock, self.collector = TimedLock(), Collector()


@cython.final
cdef class PartScratch:
    def __init__(self, Part part, Scratch scratch):
        self.part, self.terms, self.collector = part, QueryTerms(part), scratch.collector
        self.algorithms = {}
        self.algorithm("asc")  # this picks the SIMD kernels now, as the shard opens

    cdef Algorithm algorithm(self, name):
        algorithm = self.algorithms.get(name)
        if algorithm is None:
            algorithm = KINDS[name](self.part, self.terms, self.collector)
            self.algorithms[name] = algorithm
        return <Algorithm>algorithm
