from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_Resize
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from asc_core.storage.strings cimport String


cdef int append_key(bytearray keys, value, int depth) except -1
cdef object value_of(char kind, String value)


cdef inline int append_bytes(bytearray buffer, const void *content, size_t size) except -1:
    cdef size_t start = len(buffer)
    PyByteArray_Resize(buffer, start + size)
    memcpy(PyByteArray_AS_STRING(buffer) + start, content, size)
    return 0


cdef inline uint64_t head_of(String string) noexcept nogil:
    """The first eight bytes, as a number. Two strings whose heads differ sort as those do."""
    cdef uint64_t head = 0
    cdef size_t i
    for i in range(min(string.length, sizeof(head))):
        head |= <uint64_t><unsigned char>string.text[i] << 56 - 8 * i
    return head
