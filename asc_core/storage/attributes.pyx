"""Reads a part's metadata columns."""

from libc.stdint cimport uint32_t

from asc_core.storage.column_layout cimport (
    COLUMN_WORDS, column_name, layout_of, value_at, value_count,
)
from asc_core.storage.strings cimport compare

from asc_core.storage.container import require, rises_to
from asc_core.storage.keys import KIND_NAMES, SEPARATOR


cdef class Attributes(SortedSlots):
    """Raises ValueError if the arrays are inconsistent."""

    def __init__(self, arrays, slots):
        super().__init__(arrays["slots"])
        verify_offsets(arrays, slots)
        self.arrays, self.layout = arrays, layout_of(arrays)
        cdef size_t number
        endings = {SEPARATOR + kind for kind in KIND_NAMES}
        for number in range(self.layout.count):
            self.verify_name(number, endings)
            self.verify_values(number)

    def fields(self):
        """The columns' names, each a field's path, SEPARATOR and a kind."""
        cdef String name
        cdef size_t number
        names = []
        for number in range(self.layout.count):
            name = column_name(&self.layout, self.layout.columns + number)
            names.append(name.text[:name.length])
        return names

    def has(self, bytes path, bytes kind, among):
        """Whether any slot that `among` marks has a value of this kind in the field."""
        start = self.entries_before(path + SEPARATOR, kind)
        end = self.entries_before(path + SEPARATOR, bytes([kind[0] + 1]))
        slots = self.arrays["slots"][start:end]
        return bool(among[slots[:1]].any() or among[slots].any())

    cdef Py_ssize_t entries_before(self, bytes prefix, bytes key) except -1:
        """The key's first byte, its kind, completes the name of a column."""
        cdef bytes joined = prefix + key
        cdef String name = String(joined, min(len(prefix) + 1, len(joined)))
        cdef String value = String(name.text + name.length, len(joined) - name.length)
        cdef size_t ordinal = 0, number = self.columns_before(name)
        cdef const Column *column = self.layout.columns + number
        if self.is_named(number, name):
            ordinal = self.values_before(column, value)
        return self.layout.offsets[column.value + ordinal]

    cdef const Column *find(self, bytes name) noexcept:
        """The column with this name, or NULL."""
        cdef String wanted = String(name, len(name))
        cdef size_t number = self.columns_before(wanted)
        return self.layout.columns + number if self.is_named(number, wanted) else NULL

    cdef bint is_named(self, size_t number, String name) noexcept:
        return (number < self.layout.count
                and compare(column_name(&self.layout, self.layout.columns + number), name) == 0)

    cdef size_t columns_before(self, String name) noexcept:
        cdef size_t middle, first = 0, end = self.layout.count
        while first < end:
            middle = (first + end) // 2
            if compare(column_name(&self.layout, self.layout.columns + middle), name) < 0:
                first = middle + 1
            else:
                end = middle
        return first

    cdef size_t values_before(self, const Column *column, String value) noexcept:
        cdef size_t middle, first = 0, end = value_count(column)
        while first < end:
            middle = (first + end) // 2
            if compare(value_at(&self.layout, column, middle), value) < 0:
                first = middle + 1
            else:
                end = middle
        return first

    cdef int verify_name(self, size_t number, set endings) except -1:
        cdef const Column *column = self.layout.columns + number
        cdef String name = column_name(&self.layout, column)
        if name.length < 2 or name.text[name.length - 2:name.length] not in endings:
            raise ValueError(f"column {number} has no kind")
        if number and compare(column_name(&self.layout, column - 1), name) >= 0:
            raise ValueError(f"column {number} is out of order")
        return 0

    cdef int verify_values(self, size_t number) except -1:
        cdef const Column *column = self.layout.columns + number
        cdef size_t ordinal
        if not self.has_valid_widths(column):
            raise ValueError(f"the values of column {number} do not fit their bytes")
        for ordinal in range(1, value_count(column)):
            if compare(value_at(&self.layout, column, ordinal - 1),
                       value_at(&self.layout, column, ordinal)) >= 0:
                raise ValueError(f"the values of column {number} are out of order")
        return 0

    cdef bint has_valid_widths(self, const Column *column) noexcept:
        cdef uint32_t end, start = column.byte
        if column.end == column[1].end:
            return (column[1].byte - column.byte) % value_count(column) == 0
        for end in self.layout.ends[column.end:column[1].end]:
            if end < start:
                return False
            start = end
        return start == column[1].byte and column[1].end - column.end == value_count(column)


cdef verify_offsets(arrays, slots):
    columns, offsets = arrays["columns"], arrays["offsets"]
    require(len(columns) % COLUMN_WORDS == 0, "a column's record is cut short")
    names, values, bytes_, ends = columns.reshape(-1, COLUMN_WORDS).T
    require(
        rises_to(names, len(arrays["names"]))
        and rises_to(values, len(offsets) - 1, strictly=True)
        and rises_to(bytes_, len(arrays["values"]))
        and rises_to(ends, len(arrays["ends"])),
        "its columns do not fit its other arrays",
    )
    require(
        rises_to(offsets, len(arrays["slots"]), strictly=True)
        and arrays["slots"].max(initial=0) < slots,
        "its offsets or slots do not fit its part",
    )
