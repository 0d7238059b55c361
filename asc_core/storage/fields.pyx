"""Stored titles, texts and metadata. Reading a value costs nothing for those stored around it."""

cimport cython
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.math cimport INFINITY
from libc.stdint cimport SIZE_MAX, uint16_t, uint32_t, uintptr_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

from asc_core.deadlines cimport check_deadline, now
from asc_core.simd.kernels cimport CACHE_LINE, prefetch
from asc_core.storage.symbols cimport (
    BYTE_SYMBOLS, FIRST_REPEAT, LONGEST_SYMBOL, Symbol, decode, decoded_size,
)
from asc_core.storage.utf8 cimport LONGEST_CHARACTER, count_characters

from array import array

import msgspec
import numpy as np

from asc_contract import limits
from asc_contract.errors import InvalidQueryError
from asc_contract.options import STORED_FIELDS
from asc_core.storage.container import private_memory, require, unpack, verifying

cdef enum:
    LONGEST_SIZE = 5  # the bytes of a size in a record's header
    # About a millisecond's work. The deadline is checked this often. A smaller read keeps the GIL,
    # because under load getting it back would take longer than the read.
    LARGE_BYTES = 1 << 20

# A part whose values have no more bytes than this is stored without symbols, because so little text
# would not pay for their table.
MOST_PLAIN_BYTES = 4 << 20

cdef size_t PREFETCHED_LINES = 8  # of a value; the CPU then follows a longer one by itself
cdef size_t MOST_VALUE_BYTES = LONGEST_CHARACTER * limits.MAX_RECORD_SIZE
cdef object decode_object = msgspec.json.Decoder(dict).decode


def most_packed_bytes(size_t documents):
    """Limits the records that are stored as one Zstandard frame, and unpacked on opening."""
    return MOST_PLAIN_BYTES + 1024 * documents


def write_records(list values, bytearray records, starts):
    """Appends a record for each three values, and its offset to `starts`."""
    cdef size_t size
    cdef Py_ssize_t first, field
    for first in range(0, len(values), FIELD_COUNT):
        starts.append(len(records))
        for field in range(FIELD_COUNT):
            size = len(values[first + field])
            while size > 0x7f:
                records.append(size & 0x7f | 0x80)
                size >>= 7
            records.append(size)
        for field in range(FIELD_COUNT):
            records += values[first + field]


@cython.final
cdef class Fields:
    """One part's stored fields. Damage raises CorruptIndexError, on opening or on reading."""

    def __init__(self, arrays, size_t documents, str path):
        starts, records, packed = arrays["starts"], arrays["records"], arrays["packed"]
        self.documents, self.path, self.owners = documents, path, []
        self.start_width = len(starts) // documents if documents else 1
        with verifying(path):
            require(<size_t>len(starts) == self.start_width * documents
                    and 0 < self.start_width <= sizeof(size_t),
                    "its starts do not fit its part")
            if len(packed):
                require(not len(records), "it has its records twice")
                records = np.frombuffer(unpack(packed, most_packed_bytes(documents)), np.uint8)
            if len(arrays["pairs"]):
                self.load_symbols(arrays["pairs"])
        self.owners += [starts, records]
        self.starts = <const uint8_t *><uintptr_t>starts.ctypes.data
        self.records = <const uint8_t *><uintptr_t>records.ctypes.data
        self.records_size = len(records)

    cdef int load_symbols(self, pairs) except -1:
        cdef const uint16_t *halves = <const uint16_t *><uintptr_t>pairs.ctypes.data
        cdef size_t i, first, second, count = BYTE_SYMBOLS + len(pairs) // 2
        require(count <= FIRST_REPEAT and len(pairs) % 2 == 0, "its pairs are no table of symbols")
        self.owners.append(memory := private_memory(count * sizeof(Symbol)))
        cdef Symbol *symbols = <Symbol *><uintptr_t>memory.ctypes.data
        for i in range(<size_t>BYTE_SYMBOLS):
            symbols[i].text[0], symbols[i].length = i, 1
        for i in range(BYTE_SYMBOLS, count):
            first, second = halves[0], halves[1]
            halves += 2
            if (max(first, second) >= i
                    or symbols[first].length + symbols[second].length > LONGEST_SYMBOL):
                raise ValueError(f"symbol number {i} has wrong halves")
            symbols[i] = symbols[first]
            memcpy(symbols[i].text + symbols[i].length, symbols[second].text,
                   symbols[second].length)
            symbols[i].length += symbols[second].length
        self.table = SymbolTable(symbols, count)
        return 0

    def read(self, ranks):
        """Yields (rank, (title, text, metadata)) for these documents, in input order."""
        cdef uint64_t key
        cdef Columns columns
        keys = np.asarray(ranks, np.uint32)
        if len(keys) and keys.max() >= self.documents:
            raise IndexError(keys.max())
        starts = np.fromiter((self.start_of(rank) for rank in ranks), np.uint64, len(keys))
        for key in keys[np.argsort(starts)]:
            columns = read_within([self], &key, 1, STORED_FIELDS, INFINITY, SIZE_MAX)
            title, text, metadata = [text_of(columns.value(i, 0)) for i in range(FIELD_COUNT)]
            yield key, (title, text, metadata)

    cdef size_t start_of(self, size_t rank) noexcept nogil:
        cdef size_t i, start = 0
        for i in range(self.start_width):
            start |= <size_t>self.starts[rank * self.start_width + i] << 8 * i
        return start

    cdef int locate(self, size_t start, String *values) except -1:
        """Finds the three stored values of the record at `start`."""
        cdef size_t at = start
        cdef int field, i
        for field in range(FIELD_COUNT):
            values[field].length = 0
            for i in range(LONGEST_SIZE + 1):
                if at >= self.records_size or i == LONGEST_SIZE:
                    self.refuse("a record has no valid header")
                values[field].length |= <size_t>(self.records[at] & 0x7f) << 7 * i
                at += 1
                if self.records[at - 1] < 0x80:
                    break
        for field in range(FIELD_COUNT):
            if values[field].length > self.records_size - at:
                self.refuse("a record runs past its end")
            values[field].text = <const char *>self.records + at
            at += values[field].length
        return 0

    cdef int refuse(self, const char *problem) except -1 nogil:
        with gil:
            with verifying(self.path):
                raise ValueError(problem.decode())
        return 0


@cython.final
cdef class Columns:
    """Some documents' values, a column for each name. Once read, any thread may use them."""

    def __dealloc__(self):
        free(self.cells)
        free(self.decoded)

    cdef String value(self, size_t name_index, size_t i) noexcept nogil:
        """Valid UTF-8, which lives as long as these columns."""
        return self.cells[name_index * self.count + i].value

    cpdef dict as_lists(self, size_t start, size_t end):
        """The values of the keys from `start` to before `end`, by name."""
        cdef dict lists = {}
        cdef size_t name_index, i
        if not start <= end <= self.count:
            raise IndexError(f"{start} to {end} of {self.count} keys")
        for name_index in range(<size_t>len(self.names)):
            column = PyList_New(end - start)
            for i in range(start, end):
                text = text_of(self.value(name_index, i))
                Py_INCREF(text)
                PyList_SET_ITEM(column, i - start, text)
            lists[self.names[name_index]] = column
        return lists

    cdef String read_one(self, size_t name_index, size_t i) except *:
        """Decodes one located value, which lives until the next is read."""
        cdef Cell *cell = self.cells + name_index * self.count + i
        if cell.fields != NULL and cell.stored.length >= LARGE_BYTES:
            with nogil:
                self.fill_cell(cell)
        elif cell.fields != NULL:
            self.fill_cell(cell)
        return cell.value

    cdef dict read_metadata(self, size_t name_index, size_t i):
        self.read_one(name_index, i)
        return metadata_of(self.cells + name_index * self.count + i)

    cdef Py_ssize_t locate(self, list fields_by_part, const uint64_t *keys) except -1:
        """Finds each stored value, and returns their total size.

        A key leads to a start, that to a header, and that to the values. Each step is prefetched
        for all keys before the next, so that their cache misses overlap.
        """
        cdef String values[FIELD_COUNT]
        cdef size_t i, name_index, field, start, line, total = 0
        cdef Fields fields
        cdef Cell *cell
        for i in range(self.count):
            if keys[i] >> 32 >= <size_t>len(fields_by_part):
                raise IndexError(f"there is no part {keys[i] >> 32}")
            if (fields := fields_by_part[keys[i] >> 32]) is not None:
                if <uint32_t>keys[i] >= fields.documents:
                    raise IndexError(f"there is no rank {<uint32_t>keys[i]}")
                prefetch(fields.starts + <uint32_t>keys[i] * fields.start_width)
        for i in range(self.count):
            if (fields := fields_by_part[keys[i] >> 32]) is not None:
                start = fields.start_of(<uint32_t>keys[i])
                prefetch(fields.records + min(start, fields.records_size))
        for name_index in range(<size_t>len(self.names)):
            field = STORED_FIELDS.index(self.names[name_index])
            for i in range(self.count):
                cell = self.cells + name_index * self.count + i
                cell.value = String(b"{}", 2) if field == METADATA else String(b"", 0)
                if (fields := fields_by_part[keys[i] >> 32]) is None:
                    continue
                fields.locate(fields.start_of(<uint32_t>keys[i]), values)
                if values[field].length:
                    cell.fields, cell.stored = <void *>fields, values[field]
                    total += cell.stored.length
                    for line in range(min(cell.stored.length // CACHE_LINE + 1, PREFETCHED_LINES)):
                        prefetch(cell.stored.text + line * CACHE_LINE)
        return total

    cdef int fill(self, size_t size, size_t most_characters) except -1 nogil:
        """Decodes the measured values, which have `size` bytes in all."""
        cdef size_t i, used = 0
        if size > most_characters:
            self.check_characters(most_characters)
        self.reserve(size)
        for i in range(self.cell_count):
            if self.cells[i].fields != NULL:
                self.decode_cell(self.cells + i, self.decoded + used)
                used += self.cells[i].value.length
        return 0

    cdef Py_ssize_t measure(self, size_t most_characters) except -1 nogil:
        """Checks the symbols, sets each value's length, and returns the sum of those."""
        cdef size_t i, total = 0
        cdef Cell *cell
        for i in range(self.cell_count):
            cell = self.cells + i
            if cell.fields != NULL:
                self.measure_cell(cell)
            total += cell.value.length
            if total // LONGEST_CHARACTER > most_characters:
                refuse_answer(most_characters)
        return total

    cdef int measure_cell(self, Cell *cell) except -1 nogil:
        cdef Py_ssize_t size = cell.stored.length
        if (<Fields>cell.fields).table.count:
            size = decoded_size((<Fields>cell.fields).table, <const uint8_t *>cell.stored.text,
                                cell.stored.length)
        if not 0 < size <= <Py_ssize_t>MOST_VALUE_BYTES:
            (<Fields>cell.fields).refuse("a value has wrong symbols, or is too large")
        cell.value.length = size
        return self.spend(size)

    cdef int fill_cell(self, Cell *cell) except -1 nogil:
        self.measure_cell(cell)
        self.reserve(cell.value.length)
        self.decode_cell(cell, self.decoded)
        return 0

    cdef int check_characters(self, size_t most_characters) except -1 nogil:
        """For an answer with too many bytes. Counts its characters, holding one value at a time."""
        cdef size_t i, characters = 0
        for i in range(self.cell_count):
            if self.cells[i].fields == NULL:
                characters += self.cells[i].value.length
            else:
                self.reserve(self.cells[i].value.length)
                characters += self.decode_cell(self.cells + i, self.decoded)
            if characters > most_characters:
                refuse_answer(most_characters)
        return 0

    cdef Py_ssize_t decode_cell(self, Cell *cell, uint8_t *room) except -1 nogil:
        """Writes a measured value to `room`, and returns its number of characters."""
        if (<Fields>cell.fields).table.count:
            decode((<Fields>cell.fields).table, <const uint8_t *>cell.stored.text,
                   cell.stored.length, room)
        else:
            memcpy(room, cell.stored.text, cell.stored.length)
        cell.value.text = <const char *>room
        cdef Py_ssize_t characters = count_characters(room, cell.value.length)
        if characters < 0:
            (<Fields>cell.fields).refuse("a value is not UTF-8")
        self.spend(cell.value.length)
        return characters

    cdef int reserve(self, size_t size) except -1 nogil:
        if self.decoded != NULL and size <= self.room:
            return 0
        free(self.decoded)
        self.decoded, self.room = <uint8_t *>malloc(size + sizeof(Symbol)), size
        if self.decoded == NULL:
            raise MemoryError
        return 0

    cdef int check_metadata(self, size_t name_index) except -1:
        cdef Cell *cell = self.cells + name_index * self.count
        cdef size_t i
        for i in range(self.count):
            if cell[i].fields != NULL:
                metadata_of(cell + i)
                self.spend(cell[i].value.length)
        return 0

    cdef int spend(self, size_t size) except -1 nogil:
        self.unchecked += size
        if self.unchecked >= LARGE_BYTES:
            self.unchecked = 0
            if now() > self.deadline:
                raise TimeoutError
        return 0


cdef inline str text_of(String value):
    return PyUnicode_DecodeUTF8(value.text, value.length, NULL)


cdef dict metadata_of(const Cell *cell):
    try:
        return decode_object(cell.value.text[:cell.value.length])
    except (msgspec.DecodeError, RecursionError):
        (<Fields>cell.fields).refuse("a document's metadata is not a JSON object")


cdef int refuse_answer(size_t most_characters) except -1 with gil:
    raise InvalidQueryError(f"the fields asked for exceed {most_characters:,} characters")


cdef Columns empty_columns(size_t count, tuple names, double deadline):
    cdef Columns columns = Columns.__new__(Columns)
    columns.names, columns.count, columns.cell_count = names, count, len(names) * count
    columns.deadline = deadline
    columns.cells = <Cell *>calloc(columns.cell_count + 1, sizeof(Cell))
    if columns.cells == NULL:
        raise MemoryError
    return columns


cdef Columns locate_columns(list fields_by_part, const uint64_t *keys, size_t count, tuple names,
                            double deadline):
    cdef Columns columns = empty_columns(count, names, deadline)
    columns.locate(fields_by_part, keys)
    return columns


cdef Columns read_within(list fields_by_part, const uint64_t *keys, size_t count, tuple names,
                         double deadline, size_t most_characters):
    cdef Columns columns = empty_columns(count, names, deadline)
    cdef size_t size, stored_size = columns.locate(fields_by_part, keys)
    if stored_size >= LARGE_BYTES:
        with nogil:
            columns.fill(columns.measure(most_characters), most_characters)
    elif (size := columns.measure(most_characters)) >= LARGE_BYTES:
        with nogil:
            columns.fill(size, most_characters)
    else:
        columns.fill(size, most_characters)
    for name_index, name in enumerate(names):
        if name == "metadata":
            columns.check_metadata(name_index)
    return columns


cdef Columns read_columns(list fields_by_part, const uint64_t *keys, size_t count, tuple names,
                          double deadline):
    check_deadline(deadline)
    return read_within(fields_by_part, keys, count, names, deadline, limits.MAX_ANSWER_CHARACTERS)


def read_keys(list fields_by_part, keys, tuple names, double deadline=INFINITY):
    """Reads these fields of each key's document. A part that is None has only empty documents.

    Raises InvalidQueryError if the values exceed MAX_ANSWER_CHARACTERS together, TimeoutError soon
    after the deadline, and CorruptIndexError for damage.
    """
    cdef bytes packed = array("Q", keys).tobytes()
    return read_columns(fields_by_part, <const uint64_t *><const char *>packed, len(keys), names,
                        deadline)
