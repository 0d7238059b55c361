"""An open part. All the generations that contain the part can share one StoredPart."""

import numpy as np
from numpy.typing import NDArray

from asc_core.bm25 import mean_length
from asc_core.caching import cached_property
from asc_core.clustering import Shape
from asc_core.schema import Schema
from asc_core.storage.attributes import Attributes
from asc_core.storage.audit import Auditor
from asc_core.storage.column import Column
from asc_core.storage.container import Arrays, require, verifying
from asc_core.storage.fields import Fields
from asc_core.storage.format_1 import migrated_fields
from asc_core.storage.manifest import PartEntry
from asc_core.storage.place import Place
from asc_core.storage.strings import Strings

Bitmap = NDArray[np.uint8]  # a bit per slot, and then PADDING
Marks = NDArray[np.bool_]  # a bool per slot

PADDING = 8  # zero bytes, so that a 64-bit word can be read at any octet


class StoredPart:
    """Opening also verifies the sizes, offsets and order that a search trusts, because a checksum
    shows only that a file has not changed since it was written."""

    def __init__(self, place: Place, entry: PartEntry, schema: Schema) -> None:
        self.entry, self.shape = entry, Shape(schema.layout, entry.documents)
        self._bm25, self._bitmap_size = schema.bm25, self.shape.octets + PADDING
        self._name = f"{place.name}/{entry.postings_file.name}"
        self.arrays = place.load(entry.postings_file)
        with verifying(self._name):
            self._verify_sizes()
            self.ids = Strings(self.arrays["id_cells"], self.arrays["id_overflow"], is_text=True)
            postings = self._auditor().check_structure()
            require(postings == entry.postings, f"it has {postings} postings, not {entry.postings}")
        self.fields = self.attributes = None
        self.migrated_fields: Arrays | None = None  # in memory only, until a commit stores them
        if file := entry.fields_file:
            stored, path = place.load(file), f"{place.name}/{file.name}"
            self.migrated_fields = migrated_fields(stored, entry.documents, path)
            self.fields = Fields(self.migrated_fields or stored, entry.documents, path)
        if file := entry.attributes_file:
            with verifying(f"{place.name}/{file.name}"):
                self.attributes = Attributes(place.load(file), self.shape.slots)

    def check_content(self, live: Marks) -> NDArray[np.int64]:
        """Verifies every weight, bound and stored document. Returns live documents per term."""
        mean = mean_length(self.entry.tokens, self.entry.documents)
        norms = self._bm25.norms(self.arrays["lengths"], mean) if self._bm25 else None
        for _ in self.fields.read(range(self.entry.documents)) if self.fields else ():
            pass
        if self.attributes and (file := self.entry.attributes_file):
            with verifying(file.name):
                list(self.attributes.fields())
        with verifying(self._name):
            occupied = self.marks(self.occupied).view(np.uint8)
            return self._auditor().check_content(live.view(np.uint8), occupied, norms)

    @cached_property
    def slots_by_rank(self) -> NDArray[np.uint32]:
        slots = self.shape.document_slots()
        by_rank = np.empty_like(slots)
        by_rank[self.arrays["ranks"][slots]] = slots
        return by_rank

    @cached_property
    def id_column(self) -> Column:
        return Column(self.ids, None, self.slots_by_rank)

    @cached_property
    def occupied(self) -> Bitmap:
        marks = np.zeros(self.shape.slots, bool)
        marks[self.shape.document_slots()] = True
        return self.bitmap(marks)

    def empty_bitmap(self) -> Bitmap:
        return np.zeros(self._bitmap_size, np.uint8)

    def bitmap(self, marks: Marks) -> Bitmap:
        return np.append(np.packbits(marks, bitorder="little"), np.zeros(PADDING, np.uint8))

    def marks(self, bitmap: Bitmap) -> Marks:
        return np.unpackbits(bitmap, count=self.shape.slots, bitorder="little").view(bool)

    def _auditor(self) -> Auditor:
        return Auditor(self.arrays["term_records"], self.arrays["term_table"], self.shape)

    def _verify_sizes(self) -> None:
        arrays, entry, slots = self.arrays, self.entry, self.shape.slots
        sizes = {"ranks": slots, "lengths": slots if self._bm25 else 0, "id_cells": entry.documents}
        for name, size in (sizes | {"term_table": 2 * entry.terms + 1}).items():
            require(len(arrays[name]) == size, f"it has {len(arrays[name])} {name}, not {size}")
        require(np.count_nonzero(arrays["term_table"]) == entry.terms, "a term is missing")
        ranks = arrays["ranks"]
        require(ranks.max(initial=0) < max(1, entry.documents), "a rank is out of range")
        is_taken = np.zeros(entry.documents, bool)
        is_taken[ranks[self.shape.document_slots()]] = True
        require(is_taken.all(), "two documents share a rank")
