"""All that a build does to each document, for a batch of them. Worker processes run this."""

from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from asc_core.analysis import Analyser
from asc_core.clustering.features import sample_of
from asc_core.indexing.field_values import content_of
from asc_core.indexing.row_builders import RowBuilder, TextRowBuilder
from asc_core.reading.records import decode_record
from asc_core.reading.weights import join_terms
from asc_core.rows import packed
from asc_core.schema import Schema
from asc_core.storage.attribute_batch import AttributeBatch, attribute_batch
from asc_core.storage.fields_writer import waiting_batches


class FieldBatch(NamedTuple):
    terms: bytes  # joined; a row's columns count within these
    frequencies: NDArray[np.int64]  # by term: how many rows have it
    rows: bytes  # packed
    lengths: NDArray[np.uint32]  # by row; empty for a vector
    sample: NDArray[np.float32]  # of the weights


class Batch(NamedTuple):
    ids: bytes  # joined
    origins: bytes  # a MessagePack list
    search_fields: list[FieldBatch]
    stored: list[bytes]
    attributes: AttributeBatch


class BatchMaker:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._builders = {
            field: TextRowBuilder(Analyser(schema.analysis), schema.positions)
            if field.kind == "text" and schema.analysis
            else RowBuilder()
            for field in schema.fields
        }

    def __call__(self, encoded: list[bytes]) -> Batch:
        records = list(map(decode_record, encoded))
        for field, builder in self._builders.items():
            for record in records:
                try:
                    builder.add(content_of(record, field))
                except ValueError as error:
                    raise record.error(str(error)) from error
        stored = records if self._schema.store_fields else []
        return Batch(
            join_terms([record.id.encode() for record in records]),
            msgspec.msgpack.encode([record.origin for record in records]),
            list(map(_field_batch, self._builders.values())),
            waiting_batches((each.title, each.text, each.metadata) for each in stored),
            attribute_batch([each.metadata for each in stored], self._schema.unindexed_fields),
        )


def _field_batch(builder: RowBuilder) -> FieldBatch:
    terms, rows, lengths = builder.take()
    frequencies = np.bincount(rows.columns, minlength=rows.width)
    return FieldBatch(
        terms, frequencies, packed(rows, len(rows))[0], lengths, sample_of(rows.weights)
    )
