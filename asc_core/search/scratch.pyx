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
        self.matcher, self.counter, self.algorithms = Matcher(part), MatchCounter(part), {}
        self.use(<void *>Asc)  # this picks the SIMD kernels now, as the shard opens

    cdef int use(self, void *kind) except -1 with gil:
        """Switches to the algorithm of this class."""
        if <object>kind not in self.algorithms:
            self.algorithms[<object>kind] = (<object>kind)(self.part, self.terms, self.collector)
        self.algorithm = self.algorithms[<object>kind]
        return 0
