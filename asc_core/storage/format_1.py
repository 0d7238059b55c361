"""Migrates a part of format 1 as it is opened. Its fields and attributes files have changed.

The migration works in memory, so that opening writes nothing and the generation keeps its id.
"""

import logging
from collections.abc import Callable
from itertools import islice

import msgspec
import numpy as np
import zstandard
from numpy.typing import NDArray

from asc_contract.limits import MAX_RECORD_SIZE
from asc_core.storage.attribute_batch import attribute_batch
from asc_core.storage.attributes_writer import AttributesWriter
from asc_core.storage.container import Arrays, require, rises_to, verifying
from asc_core.storage.fields import Fields
from asc_core.storage.fields_writer import StoredFields, write_fields

MAX_BLOCK_BYTES = 4 * MAX_RECORD_SIZE + (1 << 20)
# From about this size, migrating a file takes long enough for a user to wonder why.
SLOW_BYTES = 16 << 20
BATCH_DOCUMENTS = 1024  # enough that a batch's fixed cost is small

_decode_block = msgspec.msgpack.Decoder(list[StoredFields]).decode


def migrated_fields(arrays: Arrays, documents: int, path: str) -> Arrays | None:
    """Today's arrays for a fields file of format 1, and None for any other fields file."""
    if "blocks" not in arrays:
        return None
    blocks, offsets, first_rows, rows = arrays.values()

    def read_block(number: int) -> list[StoredFields]:
        packed = blocks[offsets[number] : offsets[number + 1]].data
        size = zstandard.frame_content_size(packed)
        require(0 <= size <= MAX_BLOCK_BYTES, "a block is too large")
        stored = _decode_block(zstandard.decompress(packed))
        expected = first_rows[number + 1] - first_rows[number]
        require(len(stored) == expected, "a block has the wrong number of documents")
        require(all(metadata for _, _, metadata in stored), "a document has no metadata object")
        return stored

    if len(blocks) >= SLOW_BYTES:
        logging.getLogger("asc_core").warning(
            "%s has format 1, which is slow to open. Once release 0.1.0 no longer needs to read "
            "the index, `asc compact` or any commit stores it in the current format.",
            path,
        )
    with verifying(path):
        require(
            len(offsets) == len(first_rows)
            and rises_to(offsets, len(blocks))
            and rises_to(first_rows, documents)
            and len(rows) == documents
            and np.all(rows < documents),
            "its offsets or rows do not fit its part",
        )
        return write_fields(read_block, len(offsets) - 1, rows)


def migrated_attributes(
    arrays: Arrays, fields: Fields | None, slots_by_rank: Callable[[], NDArray[np.uint32]]
) -> Arrays | None:
    """Today's arrays for an attributes file of format 1, and None for any other attributes file.

    They are built again from the stored metadata, because the old file has only hashes of lists.
    """
    if "key_cells" not in arrays:
        return None
    writer, slots, ranks = AttributesWriter(), slots_by_rank(), list[int]()
    documents = fields.read(range(len(slots))) if fields else iter(())
    metadata_by_rank = ((rank, metadata) for rank, (_, _, metadata) in documents)
    while batch := dict(islice(metadata_by_rank, BATCH_DOCUMENTS)):
        writer.add(attribute_batch(list(batch.values()), ()))
        ranks += batch
    migrated = writer.finish(slots[ranks])
    require(migrated, "its part has no stored metadata")
    return migrated
