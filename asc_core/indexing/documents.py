"""A part's documents, gathered batch by batch. A document's row is its place in the input."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import partial

import msgspec
import numpy as np

from asc_core.batching import batched
from asc_core.indexing.batches import Batch, BatchMaker
from asc_core.indexing.interner import Interner
from asc_core.indexing.search_field import FieldCollector, SortedField
from asc_core.reading.records import Record, content_size
from asc_core.reading.weights import split_terms
from asc_core.schema import Schema
from asc_core.storage.attributes_writer import AttributesWriter
from asc_core.storage.spill import Spill, Spilled
from asc_core.workers import TASK_BYTES, Workers


class Documents:
    def __init__(self, schema: Schema, rows_spill: Spill, spill: Spill) -> None:
        """The search fields wait in `rows_spill`, and all else in `spill`."""
        self._schema, self._spill = schema, spill
        self.ids = Interner()
        self._search_fields = [FieldCollector(rows_spill) for _ in schema.fields]
        self.stored: list[Spilled] = []
        self.attributes = AttributesWriter()
        self.first_rows = [0]  # of each batch, and then the number of documents
        self._origins: list[Spilled] = []

    def load(self, records: Iterable[bytes], advance: Callable[[int], object]) -> None:
        """Takes encoded records. Calls `advance` with the size of each batch."""
        # The cuts decide which weights and texts are sampled, so only the content may decide them.
        tasks = batched(records, content_size, TASK_BYTES)
        with Workers() as workers:
            for batch in workers.map(partial(BatchMaker, self._schema), tasks):
                self._add(batch)
                advance(self.first_rows[-1] - self.first_rows[-2])

    def take_sorted_fields(self) -> list[SortedField]:
        """Call it once, after `load`. It frees the tables in which terms were looked up."""
        fields = self._schema.fields
        return [SortedField(self._search_fields.pop(0), each.kind == "text") for each in fields]

    def _add(self, batch: Batch) -> None:
        first, numbers = len(self.ids), self.ids.numbers(batch.ids)
        self.first_rows.append(first + len(numbers))
        self._origins.append(self._spill.put(batch.origins))
        # Equal ids hash to one shard, so this finds every duplicate in the corpus.
        if len(self.ids) < self.first_rows[-1]:
            at = int(np.argmax(numbers != first + np.arange(len(numbers))))
            record = Record(self._origin(first + at), split_terms(batch.ids)[at].decode())
            raise record.error(f"the same id as {self._origin(int(numbers[at]))}")
        for collector, each in zip(self._search_fields, batch.search_fields, strict=True):
            collector.add(each)
        self.stored += self._spill.put_all(batch.stored)
        self.attributes.add(batch.attributes)

    def _origin(self, row: int) -> str:
        batch = bisect_right(self.first_rows, row) - 1
        origins = msgspec.msgpack.decode(self._origins[batch].read(), type=list[str])
        return origins[row - self.first_rows[batch]]
