"""Builds one part from its own documents alone: it needs nothing of the other shards."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asc_core.bm25 import mean_length
from asc_core.clustering import Shape, arrange
from asc_core.clustering.features import Features
from asc_core.clustering.piece import Piece
from asc_core.cores import in_threads
from asc_core.indexing.documents import Documents
from asc_core.indexing.search_field import Numbers, SortedField, ranks_of
from asc_core.inversion import invert
from asc_core.schema import Schema
from asc_core.storage.container import Arrays, FileEntry, Writable, write_arrays
from asc_core.storage.fields_writer import decode_batch, write_fields
from asc_core.storage.manifest import PartEntry
from asc_core.storage.positions_writer import Blocks, PositionsWriter, write_blocks
from asc_core.storage.postings_writer import PostingsWriter, Records, write_records
from asc_core.storage.spill import Spill
from asc_core.storage.strings import write_strings
from asc_core.storage.term_names import field_prefix

# Rough shares of a part's time, for the progress bar.
LOADING, CLUSTERING, WRITING = 0.45, 0.4, 0.15
# Caps memory: each thread holds a whole range of terms.
MOST_INVERTING_THREADS = 8


@dataclass(frozen=True)
class _Placement:
    """Where clustering has put a part's documents."""

    shape: Shape
    order: Numbers  # the rows, in clustered order
    slots: Numbers  # of those rows

    def by_slot(self, by_row: NDArray[Any]) -> NDArray[Any]:
        values = np.zeros(self.shape.slots, by_row.dtype)
        values[self.slots] = by_row[self.order]
        return values


@dataclass(frozen=True)
class PartBuilder:
    schema: Schema
    folder: Path
    stem: str
    advance: Callable[[float], object]  # the progress callback, in documents

    def build(self, records: Iterable[bytes]) -> PartEntry:
        """Takes encoded records. The files are the same for any number of cores."""
        # A second thread has the steps that clustering does not wait for. After an error, closing
        # the spill cuts them short.
        with ThreadPoolExecutor(1) as aside, Spill(self.folder) as spill:
            with Spill(self.folder) as rows_spill:
                documents = Documents(self.schema, rows_spill, spill)
                documents.load(records, lambda count: self.advance(LOADING * count))
                rows_by_rank = aside.submit(documents.ids.in_order).result
                fields_file = aside.submit(lambda: self._write_fields(documents, rows_by_rank()))
                fields = documents.take_sorted_fields()
                whole = self._split(fields, documents.first_rows, spill)
            placement = self._place(whole)
            del whole  # its features are most of the memory in use
            attributes_file = aside.submit(self._write_attributes, documents, placement)
            by_document = aside.submit(
                _document_arrays, documents, fields, rows_by_rank(), placement
            )
            terms, positions = self._invert(fields, placement, spill)
            positions_file = aside.submit(self._write, "positions", positions)
            arrays = {**terms, **by_document.result()}
            entry = PartEntry(
                placement.shape.documents,
                sum(len(field.frequencies) for field in fields),
                sum(int(field.frequencies.sum()) for field in fields),
                tuple(field.tokens for field in fields),
                write_arrays(self.folder, self.stem, "postings", arrays, self.schema.compress),
                fields_file.result(),
                attributes_file.result(),
                positions_file.result(),
            )
        self.advance(WRITING * entry.documents)
        return entry

    def _split(self, fields: list[SortedField], first_rows: list[int], spill: Spill) -> Piece:
        """Splits each batch into ranges of terms, and returns what clustering needs of them."""
        features = Features([f.scored_frequencies for f in fields], [f.sample for f in fields])
        norms = list(map(self._norms, fields))

        def split(batch: int) -> tuple[NDArray[np.uint8], Numbers]:
            rows = slice(*first_rows[batch : batch + 2])
            return features.of(
                [field.split_batch(batch, spill) for field in fields],
                [each if each is None else each[rows] for each in norms],
            )

        return features.piece(in_threads(split, range(len(first_rows) - 1)))

    def _place(self, whole: Piece) -> _Placement:
        shape = Shape(self.schema.layout, len(whole))
        order = arrange(whole, shape, lambda share: self.advance(share * CLUSTERING * len(whole)))
        return _Placement(shape, order, shape.document_slots())

    def _invert(
        self, fields: list[SortedField], at: _Placement, spill: Spill
    ) -> tuple[Writable, Writable | None]:
        """The terms' arrays for the postings file, and those for the positions file."""
        postings, positions = PostingsWriter(spill), PositionsWriter(spill)
        for number, field in enumerate(fields):
            norms = self._norms(field)
            norms = None if norms is None else at.by_slot(norms)
            write = partial(_write_range, field, field_prefix(number), postings.terms, norms, at)
            for records, blocks in in_threads(write, field.ranges, MOST_INVERTING_THREADS):
                postings.add(records)
                positions.add(blocks)
        return postings.finish(), positions.finish() if self.schema.positions else None

    def _norms(self, field: SortedField) -> NDArray[np.float32] | None:
        """By row."""
        if field.lengths is None or not self.schema.bm25:
            return None
        return self.schema.bm25.norms(field.lengths, mean_length(field.tokens, len(field.lengths)))

    def _write_fields(self, documents: Documents, rows_by_rank: Numbers) -> FileEntry | None:
        if not self.schema.store_fields:
            return None
        batches = documents.stored
        arrays = write_fields(lambda n: decode_batch(batches[n].read()), len(batches), rows_by_rank)
        return self._write("fields", arrays)

    def _write_attributes(self, documents: Documents, at: _Placement) -> FileEntry | None:
        if not self.schema.store_fields:
            return None
        slots_by_row = at.slots[ranks_of(at.order)]
        return self._write("attributes", documents.attributes.finish(slots_by_row))

    def _write(self, kind: str, arrays: Writable | None) -> FileEntry | None:
        return write_arrays(self.folder, self.stem, kind, arrays) if arrays else None


def _write_range(
    field: SortedField,
    prefix: bytes,
    first_of_field: int,
    norms: NDArray[np.float32] | None,
    at: _Placement,
    number: int,
) -> tuple[Records, Blocks]:
    first, names, rows = field.read_range(number)
    rows = invert(rows, at.order, at.slots)
    records = write_records(prefix, names, first_of_field + first, rows, norms, at.shape)
    return records, write_blocks(rows)


def _document_arrays(
    documents: Documents, fields: list[SortedField], rows_by_rank: Numbers, at: _Placement
) -> Arrays:
    lengths = [at.by_slot(field.lengths) for field in fields if field.lengths is not None]
    cells, overflow = write_strings(documents.ids.joined(rows_by_rank))
    return {
        "ranks": at.by_slot(ranks_of(rows_by_rank)),
        "lengths": np.array(lengths, np.uint32).ravel(),
        "id_cells": cells,
        "id_overflow": overflow,
    }
