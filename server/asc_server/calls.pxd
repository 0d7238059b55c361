cimport cython
from libc.stdint cimport uint64_t


@cython.final
cdef class Call:
    cdef readonly str method
    cdef readonly uint64_t id  # on its stream
    cdef readonly object caller
    cdef object request
    cdef double arrival, deadline
    # A slow call needs more time than the event loop can spare, so it starts a turn of its own.
    cdef readonly bint is_slow
    cdef readonly bint is_over
    cdef readonly object response, failure  # one of the two, once it is over

    # These are set when its first turn comes.
    cdef object generation, options
    cdef object shard, shard_count  # the daemon's, for the response
    cdef object reading  # a scan's PageReading
    cdef list queries, responses  # None unless it searches
    cdef size_t size  # of the responses so far

    cdef int begin(self, generations) except -1
    cdef int add_response(self, response) except -1
    cdef int finish(self, response) except -1
    cpdef fail(self, failure)
