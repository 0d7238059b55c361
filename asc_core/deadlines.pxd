cimport cython
from cpython.pythread cimport PyThread_type_lock
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec


cdef inline double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + time.tv_nsec * 1e-9


cpdef int check_deadline(double deadline) except -1


@cython.final
cdef class TimedLock:
    cdef PyThread_type_lock lock

    cdef int acquire(self, double deadline) except -1
    cdef int wait(self, double deadline) except -1 nogil
    cdef void release(self) noexcept nogil
