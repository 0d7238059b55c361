# A document's record is three LEB128 sizes and then three values: its title, text and metadata.
cimport cython
from libc.stdint cimport uint8_t, uint64_t

from asc_core.storage.strings cimport String
from asc_core.storage.symbols cimport SymbolTable


cdef enum:
    TITLE, TEXT, METADATA, FIELD_COUNT  # in the order of STORED_FIELDS


@cython.final
cdef class Fields:
    cdef const uint8_t *starts  # by rank: where the record starts, in `start_width` bytes
    cdef const uint8_t *records
    cdef size_t documents, start_width, records_size
    cdef SymbolTable table  # of no symbols, if the values are plain UTF-8
    cdef str path
    cdef list owners

    cdef int load_symbols(self, pairs) except -1
    cdef size_t start_of(self, size_t rank) noexcept nogil
    cdef int locate(self, size_t start, String *values) except -1
    cdef int refuse(self, const char *problem) except -1 nogil


cdef struct Cell:
    void *fields  # its part's Fields, borrowed during the read; NULL if nothing is stored
    String stored
    String value


@cython.final
cdef class Columns:
    cdef readonly tuple names
    cdef readonly size_t count  # of keys, and so of values in each column
    cdef Cell *cells  # by name, and then by key
    cdef size_t cell_count
    cdef uint8_t *decoded
    cdef size_t room  # in `decoded`
    cdef double deadline
    cdef size_t unchecked  # the bytes handled since the deadline was last checked

    cdef String value(self, size_t name_index, size_t i) noexcept nogil
    cpdef dict as_lists(self, size_t start, size_t end)
    cdef String read_one(self, size_t name_index, size_t i) except *
    cdef dict read_metadata(self, size_t name_index, size_t i)

    cdef Py_ssize_t locate(self, list fields_by_part, const uint64_t *keys) except -1
    cdef int fill(self, size_t size, size_t most_characters) except -1 nogil
    cdef Py_ssize_t measure(self, size_t most_characters) except -1 nogil
    cdef int measure_cell(self, Cell *cell) except -1 nogil
    cdef int fill_cell(self, Cell *cell) except -1 nogil
    cdef int check_characters(self, size_t most_characters) except -1 nogil
    cdef Py_ssize_t decode_cell(self, Cell *cell, uint8_t *room) except -1 nogil
    cdef int reserve(self, size_t size) except -1 nogil
    cdef int check_metadata(self, size_t name_index) except -1
    cdef int spend(self, size_t size) except -1 nogil


# A key is a part's number << 32 | a rank in that part. The list and the keys must not change during
# the call, which releases the GIL for a large read. See `read_keys` for the errors.
cdef Columns read_columns(list fields_by_part, const uint64_t *keys, size_t count, tuple names,
                          double deadline)
# As that, but it decodes nothing, and so has no limit. Take the values with `read_one`.
cdef Columns locate_columns(list fields_by_part, const uint64_t *keys, size_t count, tuple names,
                            double deadline)
