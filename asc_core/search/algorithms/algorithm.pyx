"""The base class of the search algorithms."""


cdef class Algorithm:
    derives = None  # the Derivation subclass that computes any extra per-term data that it needs

    def __init__(self, Part part, QueryTerms terms, Collector collector):
        self.part, self.terms, self.collector = part, terms, collector
        self.kind, self.derivation = type(self), self.derives

    cdef int reserve(self) except -1 nogil:
        """Allocates for the current query's terms, so that `run` allocates nothing."""
        with gil:
            raise NotImplementedError

    cdef void run(self) noexcept nogil:
        """Offers allowed documents to the collector, reports skipped bounds, and fills `scored`.

        A score is the float64 sum, in the order of `terms`, of float32 contributions. Every long
        loop must poll `expires` and, on expiry, leave its buffers ready for the next search.
        """
