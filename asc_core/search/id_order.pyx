"""Lists the documents of several parts by ascending id, a page at a time.

A part ranks its documents by id, so this is a merge of sorted lists. Documents are named by keys:
a part's number << 32 | a rank in that part.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t, uintptr_t

from asc_core.search.allowed cimport allows
from asc_core.search.hits cimport Documents
from asc_core.search.planner cimport Selection
from asc_core.simd.kernels cimport CACHE_LINE, prefetch
from asc_core.storage.fields cimport FIELD_COUNT, Fields
from asc_core.storage.strings cimport AHEAD, String, Strings, compare, read_ids, string_at
from asc_core.storage.symbols cimport decoded_size

import numpy as np

cdef enum:
    # A part passes over at most this many excluded documents before the others catch up. Otherwise
    # every page could search the same long stretch of one part in vain.
    LONGEST_SKIP = 256
    # What a document costs beyond its text, as Python objects.
    DOCUMENT_BYTES = 128


@cython.final
cdef class IdOrder:
    cdef Documents documents
    cdef list parts

    def __init__(self, Documents documents, list parts):
        self.documents, self.parts = documents, parts

    def keys_from(self, bytes start, Selection selection, size_t most, size_t most_examined):
        """The keys of the selected documents from the id `start` on, and the id to go on from.

        That id is None at the end. It stops at `most` keys, or on examining about `most_examined`
        documents. Both must be above 0.
        """
        cdef size_t part, rank, end, size = 0, count = 0, examined = 0
        cdef uint64_t[::1] keys = np.empty(min(most, self.documents.count) + 1, np.uint64)
        cdef uint64_t[::1] heap = np.empty(len(self.parts), np.uint64)  # each part's next key
        cdef uint64_t[::1] addresses = np.empty_like(heap), ends = np.empty_like(heap)
        cdef uint64_t last = 0
        cdef const uint32_t *slots
        cdef Strings ids
        for part, stored in enumerate(self.parts):
            ids = stored.ids
            if selection.by_part[part].open_octets and (rank := ids.rank_of(start)) < ids.count:
                addresses[part], ends[part] = stored.slots_by_rank.ctypes.data, ids.count
                heap[size] = part << 32 | rank
                size += 1
        for part in reversed(range(size // 2)):
            self.sift_down(&heap[0], size, part)
        while size:
            # A replaced document's id is in several parts, and a page must not end between those.
            if ((count >= most or examined >= most_examined)
                    and compare(self.id_at(last), self.id_at(heap[0]))):
                break
            last = heap[0]
            part, rank = heap[0] >> 32, <uint32_t>heap[0]
            slots = <const uint32_t *><uintptr_t>addresses[part]
            keys[count] = heap[0]
            count += allows(selection.by_part + part, slots[rank])
            rank += 1
            end = min(rank + LONGEST_SKIP, <size_t>ends[part])
            while rank < end and not allows(selection.by_part + part, slots[rank]):
                rank += 1
            examined += rank - <uint32_t>heap[0]
            if rank < ends[part]:
                heap[0] = part << 32 | rank
            else:
                size -= 1
                heap[0] = heap[size]
            self.sift_down(&heap[0], size, 0)
        return np.asarray(keys)[:count], self.id_of(heap[0]) if size else None

    def id_of(self, uint64_t key):
        return self.parts[key >> 32].ids[<uint32_t>key]

    def ids(self, const uint64_t[::1] keys):
        return read_ids(self.documents.ids, &keys[0], keys.shape[0]) if keys.shape[0] else []

    def count_within(self, const uint64_t[::1] keys, size_t room, const int64_t[::1] extra):
        """How many of the first keys' documents fit in `room` bytes, each with any `extra`."""
        cdef size_t i, size, count = keys.shape[0]
        cdef Fields fields
        for i in range(count):
            if i + 2 * AHEAD < count:
                self.prefetch_record(keys[i + AHEAD], keys[i + 2 * AHEAD])
            fields = self.documents.fields[keys[i] >> 32]
            size = DOCUMENT_BYTES + self.id_at(keys[i]).length
            size += record_size(fields, <uint32_t>keys[i], room)
            if extra is not None:
                size += extra[i]
            if size > room:
                return i
            room -= size
        return count

    cdef int prefetch_record(self, uint64_t key, uint64_t later) except -1:
        """Records lie in the order that they were added, so each is a miss of the cache."""
        cdef Fields fields = self.documents.fields[later >> 32]
        prefetch(fields.starts + <uint32_t>later * fields.start_width)
        fields = self.documents.fields[key >> 32]
        cdef size_t line, start = fields.start_of(<uint32_t>key)
        for line in range(4):
            prefetch(fields.records + min(start + line * CACHE_LINE, fields.records_size))
        return 0

    cdef inline String id_at(self, uint64_t key) noexcept:
        return string_at(self.documents.ids + (key >> 32), <uint32_t>key)

    cdef void sift_down(self, uint64_t *heap, size_t size, size_t at) noexcept:
        cdef size_t child = 2 * at + 1
        while child < size:
            if child + 1 < size:
                child += compare(self.id_at(heap[child + 1]), self.id_at(heap[child])) < 0
            if compare(self.id_at(heap[at]), self.id_at(heap[child])) <= 0:
                return
            heap[at], heap[child] = heap[child], heap[at]
            at, child = child, 2 * child + 1


cdef Py_ssize_t record_size(Fields fields, size_t rank, size_t room) except -1:
    """The bytes of a document's stored fields, or any number above `room` if they are more."""
    cdef String values[FIELD_COUNT]
    cdef size_t total = 0
    cdef int field
    fields.locate(fields.start_of(rank), values)
    for field in range(FIELD_COUNT):
        # A symbol has two bytes and stands for at least one, so a long value need not be measured.
        if fields.table.count and values[field].length // 2 <= room:
            # Damaged symbols count as nothing here. Reading them reports the damage.
            total += max(0, decoded_size(fields.table, <const uint8_t *>values[field].text,
                                         values[field].length))
        else:
            total += values[field].length
    return total
