cimport cython
from libc.stdint cimport int64_t, uint32_t

from asc_core.search.highlighting.targets cimport Target


cdef struct Match:
    uint32_t start, end  # in characters
    Target *target


cdef struct Matches:
    # A growing array, by start and then from the longest.
    Match *items
    size_t count, room


cdef struct Window:
    # Some matches in a row.
    int64_t weight  # of their distinct targets; 0 if there are none
    size_t count
    size_t start, end


@cython.final
@cython.no_gc
cdef class Passages:
    cdef size_t length  # the most characters in one
    cdef Matches recent
    cdef size_t judged  # no window that starts before this character is still to be judged
    cdef size_t most_recent  # how many matches may gather before that is done
    cdef Window best
    cdef Matches near_best  # all that a passage around it can reach

    cdef void start(self, size_t length) noexcept
    cdef int add(self, size_t start, size_t end, Target *target) except -1
    cdef int advance(self, size_t scanned) except -1
    cdef int judge(self, size_t until) except -1


cdef inline bint is_better(const Window *window, const Window *other) noexcept nogil:
    return window.weight > other.weight or (
        window.weight == other.weight and window.count > other.count)


cdef list spans_within(const Matches *matches, size_t start, size_t end)
