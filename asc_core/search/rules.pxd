# What a search may leave out, and when it must stop.
from libc.math cimport INFINITY
from libc.stdint cimport SIZE_MAX

from asc_core.deadlines cimport now


cdef extern from * nogil:
    bint likely(bint condition)

cdef enum:
    # A unit of work is about one visit to a list or a posting, which takes from 1 to 100 ns.
    WORK_PER_CLOCK_READING = 32768


cdef struct Rules:
    double mu
    double eta
    double seconds  # the time budget, or infinity
    size_t clusters  # the other two budgets, or SIZE_MAX
    size_t postings
    double budget_end  # the time at which the time budget runs out
    double deadline  # the time after which nobody waits for the answer
    Py_ssize_t work_left  # units of work until the clock is read again
    bint has_expired


cdef inline Rules share_of(Rules rules, size_t documents, size_t total) noexcept nogil:
    """The rules for one part. Parts share the time budget, and divide the others by their size."""
    if rules.clusters != SIZE_MAX and documents < total:
        rules.clusters = 1 + <size_t>((rules.clusters - 1.0) * documents / total)
    if rules.postings != SIZE_MAX and documents < total:
        rules.postings = 1 + <size_t>((rules.postings - 1.0) * documents / total)
    return rules


cdef inline bint has_budget(const Rules *rules) noexcept nogil:
    return rules.seconds < INFINITY or rules.clusters != SIZE_MAX or rules.postings != SIZE_MAX


cdef inline void start_clock(Rules *rules) noexcept nogil:
    """Starts the time budget, unless an earlier part has started it."""
    if rules.seconds < INFINITY and rules.budget_end == INFINITY:
        rules.budget_end = now() + rules.seconds


cdef inline bint expires(Rules *rules, size_t work) noexcept nogil:
    """Counts a step's work, and says whether to abandon the search. Once true, it stays true."""
    rules.work_left -= <Py_ssize_t>work
    if likely(rules.work_left >= 0):
        return False
    rules.has_expired = now() > rules.deadline
    if not rules.has_expired:
        rules.work_left = WORK_PER_CLOCK_READING
    return rules.has_expired
