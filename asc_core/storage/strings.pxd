# A string table: sorted strings, such as a part's ids. Each has an 8-byte cell, which holds a short
# ASCII string inline and points to any other string in the overflow.
cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcmp

from asc_core.simd.kernels cimport prefetch


cdef enum:
    LONGEST_INLINE = 7
    AHEAD = 12  # strings to prefetch


cdef struct StringTable:
    # By rank. A nonzero low byte is the length of an inline string, which the other bytes hold.
    # Otherwise the cell is offset << 24 | length << 8.
    const uint64_t *cells
    const char *overflow
    bint is_ascii  # whether all the strings are


cdef struct String:
    const char *text
    size_t length


@cython.final
cdef class Strings:
    cdef StringTable table
    cdef size_t count
    cdef tuple owners

    cdef int verify(self, size_t overflow_size, bint is_text) except -1
    cdef size_t rank_of(self, bytes key) noexcept


cdef inline String string_at(const StringTable *table, size_t rank) noexcept nogil:
    """Ids of both kinds are often mixed, so it chooses without a branch."""
    cdef uint64_t cell = table.cells[rank], is_inline = -<uint64_t>(<uint8_t>cell != 0)
    cdef uintptr_t inside = <uintptr_t>(table.cells + rank) + 1
    cdef uintptr_t outside = <uintptr_t>table.overflow + (cell >> 24)
    return String(<const char *>(inside & is_inline | outside & ~is_inline),
                  <uint8_t>cell | cell >> 8 & 0xffff & ~is_inline)


# A hit's key is its part's number << 32 | its rank in that part.
cdef inline const uint64_t *cell_of(const StringTable *id_tables, uint64_t key) noexcept nogil:
    return id_tables[key >> 32].cells + <uint32_t>key


cdef inline void prefetch_ids(const StringTable *id_tables, const uint64_t *keys,
                              size_t count) noexcept nogil:
    """Prefetches the first few ids; `id_at` prefetches the rest as it goes."""
    cdef size_t i
    for i in range(min(count, <size_t>(2 * AHEAD))):
        prefetch(cell_of(id_tables, keys[i]))


cdef inline String id_at(const StringTable *id_tables, const uint64_t *keys, size_t i,
                         size_t count) noexcept nogil:
    """Returns the id of keys[i], and prefetches ahead for a loop over all `count` keys."""
    if i + 2 * AHEAD < count:
        prefetch(cell_of(id_tables, keys[i + 2 * AHEAD]))
        prefetch(string_at(id_tables + (keys[i + AHEAD] >> 32), <uint32_t>keys[i + AHEAD]).text)
    return string_at(id_tables + (keys[i] >> 32), <uint32_t>keys[i])


cdef inline int compare(String left, String right) noexcept nogil:
    cdef int order = memcmp(left.text, right.text, min(left.length, right.length))
    return order if order else (left.length > right.length) - (left.length < right.length)


cdef list read_ids(const StringTable *id_tables, const uint64_t *keys, size_t count)
