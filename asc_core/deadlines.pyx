"""A deadline is the time after which nobody waits for an answer, so work on it must stop.

Make one with `deadline_after`, because on some systems `time.monotonic` reads another clock.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport (
    NOWAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock,
)


cdef extern from "pythread.h":
    int PyThread_acquire_lock_timed(PyThread_type_lock lock, long long microseconds,
                                    int is_interruptible) nogil

# A deadline may be infinite and a timed wait may not, so `acquire` waits in steps of these seconds.
cdef double LONGEST_WAIT = 3600


def deadline_after(double timeout):
    """Raises TimeoutError at once if `timeout` is not positive."""
    if timeout <= 0:
        raise TimeoutError
    return now() + timeout


cpdef int check_deadline(double deadline) except -1:
    """Raises TimeoutError once the deadline has passed."""
    if now() > deadline:
        raise TimeoutError
    return 0


@cython.final
cdef class TimedLock:
    def __cinit__(self):
        self.lock = PyThread_allocate_lock()
        if self.lock == NULL:
            raise MemoryError

    def __dealloc__(self):
        if self.lock != NULL:
            PyThread_free_lock(self.lock)

    cdef int acquire(self, double deadline) except -1:
        """Raises TimeoutError if another thread still holds the lock at the deadline."""
        if not PyThread_acquire_lock(self.lock, NOWAIT_LOCK):
            with nogil:
                self.wait(deadline)
        return 0

    cdef int wait(self, double deadline) except -1 nogil:
        """As `acquire`, for a thread that has released the GIL."""
        cdef bint is_ours = PyThread_acquire_lock(self.lock, NOWAIT_LOCK)
        cdef double wait
        while not is_ours:
            wait = max(0, min(LONGEST_WAIT, deadline - now()))
            is_ours = PyThread_acquire_lock_timed(self.lock, <long long>(wait * 1e6), True) == 1
            if not is_ours:
                with gil:
                    PyErr_CheckSignals()
                    check_deadline(deadline)
        return 0

    cdef void release(self) noexcept nogil:
        PyThread_release_lock(self.lock)
