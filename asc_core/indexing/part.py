"""Builds one part from its own documents alone: it needs nothing of the other shards."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from asc_core.analysis import Analyser
from asc_core.bm25 import mean_length
from asc_core.clustering import Shape, arrange
from asc_core.clustering.features import Features
from asc_core.indexing.row_builders import RowBuilder, TextRowBuilder
from asc_core.inversion import invert
from asc_core.reading.records import Record
from asc_core.rows import Rows
from asc_core.schema import Schema
from asc_core.storage.attributes import AttributesWriter
from asc_core.storage.container import Arrays, write_arrays
from asc_core.storage.fields_writer import FieldsWriter
from asc_core.storage.manifest import PartEntry
from asc_core.storage.postings_writer import write_postings
from asc_core.storage.strings import write_strings

# Rough shares of a part's time, for the progress bar.
LOADING, CLUSTERING, WRITING = 0.35, 0.5, 0.15


@dataclass
class _Documents:
    """A part's documents, one per row, in input order."""

    ids: list[bytes]
    terms: list[bytes]
    vectors: Rows | None  # dropped once inverted: it is half of a build's memory
    lengths: NDArray[np.uint32]
    fields: FieldsWriter | None
    attributes: AttributesWriter


@dataclass(frozen=True)
class PartBuilder:
    schema: Schema
    folder: Path
    advance: Callable[[float], object]  # the progress callback, in documents

    def build(self, records: Iterable[Record], stem: str) -> PartEntry:
        documents = self._load(records)
        count = len(documents.ids)
        bm25, shape = self.schema.bm25, Shape(self.schema.layout, count)
        rows_by_rank, ranks = _sorted_order(documents.ids)
        terms_by_rank, term_ranks = _sorted_order(documents.terms)
        tokens = int(documents.lengths.sum())
        mean = mean_length(tokens, count)

        def norms(lengths: NDArray[np.uint32]) -> NDArray[np.float32] | None:
            return bm25.norms(lengths, mean) if bm25 else None

        assert documents.vectors is not None
        order = arrange(
            Features(documents.vectors, norms(documents.lengths)),
            shape,
            lambda share: self.advance(share * CLUSTERING * count),
        )
        slots = shape.document_slots()
        lists = invert(documents.vectors, order, slots, term_ranks)
        documents.vectors = None

        def by_slot(by_row: NDArray[np.uint32]) -> NDArray[np.uint32]:
            values = np.zeros(shape.slots, np.uint32)
            values[slots] = by_row[order]
            return values

        names = [documents.terms[term] for term in terms_by_rank]
        id_cells, id_overflow = write_strings([documents.ids[row] for row in rows_by_rank])
        lengths = by_slot(documents.lengths) if bm25 else documents.lengths
        term_records, term_table = write_postings(names, lists, shape, norms(lengths))
        arrays: Arrays = {
            "term_records": term_records,
            "term_table": term_table,
            "ranks": by_slot(ranks),
            "lengths": lengths,
            "id_cells": id_cells,
            "id_overflow": id_overflow,
        }
        slots_by_row = np.empty_like(slots)
        slots_by_row[order] = slots
        stored = documents.fields.finish(rows_by_rank) if documents.fields else None
        attributes = documents.attributes.finish(slots_by_row)
        self.advance(WRITING * count)
        return PartEntry(
            count,
            len(names),
            len(lists.columns),
            tokens,
            write_arrays(self.folder, stem, "postings", arrays),
            write_arrays(self.folder, stem, "fields", stored) if stored else None,
            write_arrays(self.folder, stem, "attributes", attributes) if attributes else None,
        )

    def _load(self, records: Iterable[Record]) -> _Documents:
        analysis = self.schema.bm25 and self.schema.analysis
        matrix = TextRowBuilder(Analyser(analysis)) if analysis else RowBuilder()
        fields = FieldsWriter() if self.schema.store_fields else None
        attributes = AttributesWriter()
        # Equal ids hash to one shard, so this finds every duplicate in the corpus.
        origins: dict[str, str] = {}
        for record in records:
            if record.id in origins:
                raise record.error(f"the same id as {origins[record.id]}")
            origins[record.id] = record.origin
            matrix.add(record)
            if fields:
                fields.add((record.title, record.text, record.metadata))
                attributes.add(len(origins) - 1, record.metadata)
            self.advance(LOADING)
        ids = [id_.encode() for id_ in origins]
        return _Documents(ids, matrix.names(), matrix.rows(), matrix.lengths(), fields, attributes)


def _sorted_order(strings: list[bytes]) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """The strings' indexes by rank, and their ranks by index."""
    indexes = np.array(sorted(range(len(strings)), key=strings.__getitem__), np.uint32)
    return indexes, np.argsort(indexes).astype(np.uint32)
