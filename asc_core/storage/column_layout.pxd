# Metadata in columns, as docs/index-format.md describes it: one column for each path and kind, with
# its distinct values in order, and for each value the slots that have it.
from libc.stdint cimport uint32_t, uintptr_t

from asc_core.storage.strings cimport String


cdef struct Column:
    # Where the column starts in each array. The next column's record says where it ends.
    uint32_t name  # in `names`
    uint32_t value  # in `offsets`
    uint32_t byte  # in `values`
    uint32_t end  # in `ends`, where a column whose values all have one width has nothing


cdef enum:
    COLUMN_WORDS = 4


cdef struct Layout:
    size_t count  # of columns; one more record follows them
    Column *columns
    char *names
    char *values
    uint32_t *ends
    uint32_t *offsets
    uint32_t *slots


cdef inline void *address_of(array) except? NULL:
    return <void *><uintptr_t>array.ctypes.data


cdef inline Layout layout_of(arrays) except *:
    """The caller keeps the arrays alive."""
    return Layout(len(arrays["columns"]) // COLUMN_WORDS - 1,
                  <Column *>address_of(arrays["columns"]),
                  <char *>address_of(arrays["names"]),
                  <char *>address_of(arrays["values"]),
                  <uint32_t *>address_of(arrays["ends"]),
                  <uint32_t *>address_of(arrays["offsets"]),
                  <uint32_t *>address_of(arrays["slots"]))


cdef inline String column_name(const Layout *layout, const Column *column) noexcept nogil:
    return String(layout.names + column.name, column[1].name - column.name)


cdef inline size_t value_count(const Column *column) noexcept nogil:
    return column[1].value - column.value


cdef inline String value_at(const Layout *layout, const Column *column,
                            size_t ordinal) noexcept nogil:
    cdef uint32_t start, width
    if column.end == column[1].end:
        width = (column[1].byte - column.byte) // <uint32_t>value_count(column)
        return String(layout.values + column.byte + ordinal * width, width)
    start = layout.ends[column.end + ordinal - 1] if ordinal else column.byte
    return String(layout.values + start, layout.ends[column.end + ordinal] - start)
