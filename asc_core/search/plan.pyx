"""One search of one shard, in the form that the algorithms run."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport SIZE_MAX, uint8_t, uint32_t

from asc_core.search.allowed cimport allows
from asc_core.search.buffer cimport fixed
from asc_core.search.rules cimport WORK_PER_CLOCK_READING

import numpy as np

from asc_contract.errors import InvalidQueryError


@cython.final
cdef class Selection:
    """The documents of each part that may be hits. A bitmap of None stands for all of a part's."""

    def __init__(self, list parts, list bitmaps):
        cdef const uint8_t[::1] masks
        self.owners = bitmaps[:]
        self.by_part = <Allowed *>fixed(self.owners, len(parts) * sizeof(Allowed))
        for number, (part, bitmap) in enumerate(zip(parts, bitmaps)):
            octets = part.shape.octets
            self.by_part[number] = Allowed(NULL, octets, octets)
            if bitmap is not None:
                masks = bitmap
                self.by_part[number] = Allowed(&masks[0], octets, np.count_nonzero(bitmap))

    def allows(self, size_t part, uint32_t slot):
        return allows(self.by_part + part, slot)


@cython.final
@cython.no_gc
cdef class Plan:
    def __cinit__(self, WeightedTerms terms not None, Selection selection not None, k,
                  float threshold, options, double deadline):
        if k < 1:
            raise InvalidQueryError(f"k must be 1 or more, not {k}")
        if not threshold >= 0:
            raise InvalidQueryError(f"threshold must be 0 or more, not {threshold}")
        self.terms, self.selection, self.least = terms, selection, threshold
        self.k, self.algorithm = min(k, SIZE_MAX), options.algorithm
        self.rules = Rules(options.mu, options.eta, INFINITY, SIZE_MAX, SIZE_MAX, INFINITY,
                           deadline, WORK_PER_CLOCK_READING, False)
        if options.time_budget is not None:
            self.rules.seconds = options.time_budget
        if options.cluster_budget is not None:
            self.rules.clusters = options.cluster_budget
        if options.postings_budget is not None:
            self.rules.postings = options.postings_budget
