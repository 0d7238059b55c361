cimport cython


@cython.final
cdef class Buffer:
    cdef void *data
    cdef size_t size

    cdef void *reserve(self, size_t size) except NULL nogil


cdef inline void *fixed(list owner, size_t size) except NULL:
    """Zeroed memory that lives as long as `owner`."""
    cdef Buffer buffer = Buffer()
    owner.append(buffer)
    return buffer.reserve(size)
