"""An open part. All the generations that contain the part can share one StoredPart."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from asc_core.bm25 import mean_length
from asc_core.caching import cached_property
from asc_core.clustering import Shape
from asc_core.schema import Schema
from asc_core.storage.attributes import Attributes
from asc_core.storage.audit import Auditor
from asc_core.storage.container import Arrays, require, verifying
from asc_core.storage.fields import Fields
from asc_core.storage.format_1 import migrated_attributes, migrated_fields
from asc_core.storage.manifest import PartEntry
from asc_core.storage.place import Place
from asc_core.storage.sorted_slots import IdColumn
from asc_core.storage.strings import Strings
from asc_core.storage.value_sets import ValueSets
from asc_core.storage.walk import Walker

Bitmap = NDArray[np.uint8]  # a bit per slot, and then PADDING
Marks = NDArray[np.bool_]  # a bool per slot

PADDING = 8  # zero bytes, so that a 64-bit word can be read at any octet
FIELDS_KEPT = 64  # that were counted or collapsed; each costs 4 or 8 bytes per document


class StoredPart:
    """Opening also verifies the sizes, offsets and order that a search trusts, because a checksum
    shows only that a file has not changed since it was written."""

    def __init__(self, place: Place, entry: PartEntry, schema: Schema) -> None:
        self.entry, self.shape = entry, Shape(schema.layout, entry.documents)
        self._schema, self._bitmap_size = schema, self.shape.octets + PADDING
        self._name = f"{place.name}/{entry.postings_file.name}"
        self.arrays = place.load(entry.postings_file)
        with verifying(self._name):
            self._verify_sizes()
            self.ids = Strings(self.arrays["id_cells"], self.arrays["id_overflow"], is_text=True)
            postings = self._auditor().check_structure()
            require(postings == entry.postings, f"it has {postings} postings, not {entry.postings}")
        self.fields = self.attributes = self.positions = None
        self._value_sets: dict[str, ValueSets] = {}
        if file := entry.positions_file:  # a search checks the offsets in it as it reads them
            self.positions = place.load(file)
            with verifying(f"{place.name}/{file.name}"):
                require(len(self.positions["starts"]) == entry.terms, "it does not fit its part")
        self.migrated: dict[str, Arrays] = {}  # by kind of file; in memory until the next commit
        if file := entry.fields_file:
            stored, path = place.load(file), f"{place.name}/{file.name}"
            if migrated := migrated_fields(stored, entry.documents, path):
                stored = self.migrated["fields"] = migrated
            self.fields = Fields(stored, entry.documents, path)
        if file := entry.attributes_file:
            with verifying(f"{place.name}/{file.name}"):
                stored = place.load(file)
                if migrated := migrated_attributes(stored, self.fields, lambda: self.slots_by_rank):
                    stored = self.migrated["attributes"] = migrated
                self.attributes = Attributes(stored, self.shape.slots)

    def check_content(self, live: Marks) -> NDArray[np.int64]:
        """Verifies every weight, bound, position and stored document.

        Returns how many live documents hold each term.
        """
        for _ in self.fields.read(range(self.entry.documents)) if self.fields else ():
            pass
        with verifying(self._name):
            occupied, norms = self.marks(self.occupied), self.norms(self.mean_lengths)
            auditor = self._auditor()
            counts = auditor.check_content(live.view(np.uint8), occupied.view(np.uint8), norms)
        if file := self.entry.positions_file:
            with verifying(file.name):
                for field in self._schema.text_fields:
                    self.walker.check_positions(self.walker.terms_of(field))
        return counts

    @cached_property
    def walker(self) -> Walker:
        return Walker(self)

    @cached_property
    def lengths(self) -> list[NDArray[np.uint32] | None]:
        """By search field and then by slot. A vector has none."""
        texts = self._schema.text_fields
        rows = iter(self.arrays["lengths"].reshape(len(texts), self.shape.slots))
        return [next(rows) if n in texts else None for n in range(len(self._schema.fields))]

    @property
    def mean_lengths(self) -> tuple[float, ...]:
        """By search field, among the documents that the part was built with."""
        return tuple(mean_length(each, self.entry.documents) for each in self.entry.field_tokens)

    def norms(self, mean_lengths: Sequence[float]) -> list[NDArray[np.float32] | None]:
        bm25, pairs = self._schema.bm25, zip(self.lengths, mean_lengths, strict=True)
        return [
            bm25.norms(each, mean) if bm25 and each is not None else None for each, mean in pairs
        ]

    @cached_property
    def slots_by_rank(self) -> NDArray[np.uint32]:
        slots = self.shape.document_slots()
        by_rank = np.empty_like(slots)
        by_rank[self.arrays["ranks"][slots]] = slots
        return by_rank

    @cached_property
    def id_column(self) -> IdColumn:
        return IdColumn(self.ids, self.slots_by_rank)

    @cached_property
    def occupied(self) -> Bitmap:
        marks = np.zeros(self.shape.slots, bool)
        marks[self.shape.document_slots()] = True
        return self.bitmap(marks)

    def value_sets(self, path: str) -> ValueSets:
        if (sets := self._value_sets.get(path)) is None:
            if len(self._value_sets) >= FIELDS_KEPT:
                self._value_sets.clear()
            self._value_sets[path] = sets = ValueSets(self, path)
        return sets

    def empty_bitmap(self) -> Bitmap:
        return np.zeros(self._bitmap_size, np.uint8)

    def bitmap(self, marks: Marks) -> Bitmap:
        return np.append(np.packbits(marks, bitorder="little"), np.zeros(PADDING, np.uint8))

    def marks(self, bitmap: Bitmap) -> Marks:
        return np.unpackbits(bitmap, count=self.shape.slots, bitorder="little").view(bool)

    def _auditor(self) -> Auditor:
        records, table = self.arrays["term_records"], self.arrays["term_table"]
        return Auditor(records, table, self.shape, len(self._schema.fields))

    def _verify_sizes(self) -> None:
        arrays, entry, slots = self.arrays, self.entry, self.shape.slots
        lengths = slots * len(self._schema.text_fields)
        sizes = {"ranks": slots, "lengths": lengths, "id_cells": entry.documents}
        for name, size in (sizes | {"term_table": 2 * entry.terms + 1}).items():
            require(len(arrays[name]) == size, f"it has {len(arrays[name])} {name}, not {size}")
        require(np.count_nonzero(arrays["term_table"]) == entry.terms, "a term is missing")
        ranks = arrays["ranks"]
        require(ranks.max(initial=0) < max(1, entry.documents), "a rank is out of range")
        is_taken = np.zeros(entry.documents, bool)
        is_taken[ranks[self.shape.document_slots()]] = True
        require(is_taken.all(), "two documents share a rank")
