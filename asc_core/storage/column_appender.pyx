"""Lays out columns, from names, values and slots that arrive in their final order."""

cimport cython
from libc.stdint cimport UINT32_MAX
from libc.string cimport memcpy

from asc_core.storage.column_layout cimport COLUMN_WORDS, Column, layout_of

import numpy as np

from asc_contract.errors import InputError
from asc_core.storage.container import CONTENTS


@cython.final
cdef class ColumnAppender:
    def __init__(self, columns, name_bytes, values, value_bytes, slots):
        """Takes upper limits on what will be added. Room that stays unused is never paged in."""
        sizes = array_sizes(columns, name_bytes, values, value_bytes, values, slots)
        dtypes = CONTENTS["attributes"]
        self.arrays = {name: np.empty(sizes[name], dtype) for name, dtype in dtypes.items()}
        self.layout = layout_of(self.arrays)

    cdef void add_column(self, String name) noexcept nogil:
        self.close_column()
        memcpy(self.layout.names + self.name_bytes, name.text, name.length)
        self.name_bytes += name.length
        self.column_count += 1

    cdef void add_value(self, String value) noexcept nogil:
        if self.end_count > self.first_end and value.length != self.width:
            self.has_one_width = False
        self.width = value.length
        memcpy(self.layout.values + self.byte_count, value.text, value.length)
        self.byte_count += value.length
        self.layout.ends[self.end_count] = self.byte_count
        self.layout.offsets[self.value_count] = self.slot_count
        self.end_count += 1
        self.value_count += 1

    cdef void add_slot(self, uint32_t slot) noexcept nogil:
        self.layout.slots[self.slot_count] = slot
        self.slot_count += 1

    cdef void close_column(self) noexcept nogil:
        """Writes the next record, which ends this column and starts any that follows."""
        if self.has_one_width:
            self.end_count = self.first_end
        self.first_end, self.has_one_width = self.end_count, True
        self.layout.columns[self.column_count] = Column(self.name_bytes, self.value_count,
                                                        self.byte_count, self.end_count)

    cdef dict finish(self):
        self.close_column()
        self.layout.offsets[self.value_count] = self.slot_count
        if max(self.name_bytes, self.byte_count, self.slot_count) > UINT32_MAX:
            raise InputError("a shard's indexed metadata exceeds 4 GiB or 4 billion values; use "
                             "more shards, or --unindexed-field")
        sizes = array_sizes(self.column_count, self.name_bytes, self.value_count, self.byte_count,
                            self.end_count, self.slot_count)
        for name, size in sizes.items():
            self.arrays[name].resize(size, refcheck=False)  # in place, where a copy would double it
        return self.arrays


cdef dict array_sizes(columns, name_bytes, values, value_bytes, ends, slots):
    return {"columns": (columns + 1) * COLUMN_WORDS, "names": name_bytes, "values": value_bytes,
            "ends": ends, "offsets": values + 1, "slots": slots}
