"""What a search asks of an algorithm."""


cdef class Algorithm:
    honours = ()  # the options, of those that trade exactness for time, that it can follow
    derives = None  # the subclass of Derivation that makes what it needs beyond the index

    def __init__(self, Part part, QueryTerms terms, Collector collector):
        self.part, self.terms, self.collector = part, terms, collector
        self.derivation = self.derives

    cdef int reserve(self) except -1:
        """Makes room for the loaded terms, so that `run` allocates nothing."""
        raise NotImplementedError

    cdef void run(self) noexcept nogil:
        """Offers allowed documents to the collector, tells it what was skipped, and counts.

        A score is the float64 sum, in the order of `terms`, of float32 contributions.
        Every long loop asks `expires`, and leaves its buffers ready for the next search if so.
        """
