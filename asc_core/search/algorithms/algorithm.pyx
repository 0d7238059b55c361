"""What a search asks of an algorithm."""


cdef class Algorithm:
    def __init__(self, Part part, QueryTerms terms, Collector collector):
        self.part, self.terms, self.collector = part, terms, collector

    cdef int prepare(self, double mu, double eta) except -1:
        """Reserves memory for the loaded terms. Raises ValueError for an option it can't honour."""
        raise NotImplementedError

    cdef void run(self) noexcept nogil:
        """Offers documents to the collector, tells it what was skipped, and counts in `scored`.

        A score is the float64 sum, in the order of `terms`, of float32 contributions.
        """
