"""Builds one part from its own documents alone: it needs nothing of the other shards."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from asc_core.analysis import Analyser
from asc_core.analysis.words import STOP_MARK
from asc_core.bm25 import mean_length
from asc_core.clustering import Shape, arrange
from asc_core.clustering.features import Features
from asc_core.indexing.field_values import content_of
from asc_core.indexing.row_builders import RowBuilder, TextRowBuilder
from asc_core.inversion import invert
from asc_core.reading.records import Record
from asc_core.rows import Rows
from asc_core.schema import Schema
from asc_core.storage.attributes import AttributesWriter
from asc_core.storage.container import Arrays, FileEntry, write_arrays
from asc_core.storage.fields_writer import FieldsWriter
from asc_core.storage.manifest import PartEntry
from asc_core.storage.positions_writer import PositionsWriter
from asc_core.storage.postings_writer import PostingsWriter
from asc_core.storage.strings import write_strings
from asc_core.storage.term_names import field_prefix

# Rough shares of a part's time, for the progress bar.
LOADING, CLUSTERING, WRITING = 0.35, 0.5, 0.15

Numbers = NDArray[np.uint32]


@dataclass
class _Field:
    """One search field of a part's documents, one per row, in input order."""

    terms: list[bytes]
    rows: Rows  # once inverted, the posting lists instead: the two are most of a build's memory
    lengths: Numbers | None  # None for a vector

    @property
    def tokens(self) -> int:
        return 0 if self.lengths is None else int(self.lengths.sum())

    @property
    def stop_words(self) -> list[int]:
        mark, terms = STOP_MARK.encode(), () if self.lengths is None else self.terms
        return [number for number, term in enumerate(terms) if term.endswith(mark)]


@dataclass
class _Documents:
    ids: list[bytes]
    search_fields: list[_Field]
    stored: FieldsWriter | None
    attributes: AttributesWriter


@dataclass(frozen=True)
class PartBuilder:
    schema: Schema
    folder: Path
    advance: Callable[[float], object]  # the progress callback, in documents

    def build(self, records: Iterable[Record], stem: str) -> PartEntry:
        documents = self._load(records)
        count, fields = len(documents.ids), documents.search_fields
        shape = Shape(self.schema.layout, count)
        rows_by_rank, ranks = _sorted_order(documents.ids)
        order = arrange(
            Features([(f.rows, self._norms(f, f.lengths), f.stop_words) for f in fields]),
            shape,
            lambda share: self.advance(share * CLUSTERING * count),
        )
        slots = shape.document_slots()

        def by_slot(by_row: Numbers) -> Numbers:
            values = np.zeros(shape.slots, np.uint32)
            values[slots] = by_row[order]
            return values

        def write(kind: str, arrays: Arrays | None) -> FileEntry | None:
            return write_arrays(self.folder, stem, kind, arrays) if arrays else None

        lengths = [None if field.lengths is None else by_slot(field.lengths) for field in fields]
        postings = PostingsWriter(shape, sum(len(field.terms) for field in fields))
        positions = PositionsWriter()
        for number, field in enumerate(fields):
            terms_by_rank, term_ranks = _sorted_order(field.terms)
            field.rows, prefix = invert(field.rows, order, slots, term_ranks), field_prefix(number)
            names = [prefix + field.terms[term] for term in terms_by_rank]
            postings.add(names, field.rows, self._norms(field, lengths[number]))
            positions.add(field.rows)
        id_cells, id_overflow = write_strings([documents.ids[row] for row in rows_by_rank])
        text_lengths = [each for each in lengths if each is not None]
        arrays: Arrays = {
            **postings.finish(),
            "ranks": by_slot(ranks),
            "lengths": np.array(text_lengths, np.uint32).ravel(),
            "id_cells": id_cells,
            "id_overflow": id_overflow,
        }
        slots_by_row = np.empty_like(slots)
        slots_by_row[order] = slots
        entry = PartEntry(
            count,
            sum(len(field.terms) for field in fields),
            sum(len(field.rows.columns) for field in fields),
            tuple(field.tokens for field in fields),
            write_arrays(self.folder, stem, "postings", arrays),
            write("fields", documents.stored.finish(rows_by_rank) if documents.stored else None),
            write("attributes", documents.attributes.finish(slots_by_row)),
            write("positions", positions.finish() if self.schema.positions else None),
        )
        self.advance(WRITING * count)
        return entry

    def _norms(self, field: _Field, lengths: Numbers | None) -> NDArray[np.float32] | None:
        if lengths is None or field.lengths is None or not self.schema.bm25:
            return None
        return self.schema.bm25.norms(lengths, mean_length(field.tokens, len(field.lengths)))

    def _load(self, records: Iterable[Record]) -> _Documents:
        schema = self.schema
        builders = {
            field: TextRowBuilder(Analyser(schema.analysis), schema.positions)
            if field.kind == "text" and schema.analysis
            else RowBuilder()
            for field in schema.fields
        }
        stored = FieldsWriter() if schema.store_fields else None
        attributes = AttributesWriter()
        # Equal ids hash to one shard, so this finds every duplicate in the corpus.
        origins: dict[str, str] = {}
        for record in records:
            if record.id in origins:
                raise record.error(f"the same id as {origins[record.id]}")
            origins[record.id] = record.origin
            try:
                for field, builder in builders.items():
                    builder.add(content_of(record, field))
            except ValueError as error:
                raise record.error(str(error)) from error
            if stored:
                stored.add((record.title, record.text, record.metadata))
                attributes.add(len(origins) - 1, record.metadata)
            self.advance(LOADING)
        fields = [_Field(each.names(), each.rows(), each.lengths()) for each in builders.values()]
        return _Documents([id_.encode() for id_ in origins], fields, stored, attributes)


def _sorted_order(strings: list[bytes]) -> tuple[Numbers, Numbers]:
    """The strings' indexes by rank, and their ranks by index."""
    indexes = np.array(sorted(range(len(strings)), key=strings.__getitem__), np.uint32)
    return indexes, np.argsort(indexes).astype(np.uint32)
