"""Titles, texts and metadata, compressed in blocks in input order."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import msgspec
import numpy as np
import zstandard
from numpy.typing import NDArray

from asc_contract.limits import MAX_RECORD_SIZE
from asc_core.storage.container import Arrays, require, rises_to, verifying

# A hit costs one block's decompression; larger blocks compress only a little better.
BLOCK_CHARACTERS = 16_384
MAX_BLOCK_BYTES = 4 * MAX_RECORD_SIZE + (1 << 20)

StoredFields = tuple[str, str, str]  # title, text and metadata
_decode_block = msgspec.msgpack.Decoder(list[StoredFields]).decode
_check_metadata = msgspec.json.Decoder(dict).decode


class FieldsWriter:
    def __init__(self) -> None:
        self._compress = zstandard.ZstdCompressor().compress
        self._blocks = bytearray()
        self._offsets = [0]
        self._first_rows = [0]
        self._pending: list[StoredFields] = []
        self._pending_size = 0

    def add(self, document: StoredFields) -> None:
        self._pending.append(document)
        self._pending_size += sum(map(len, document))
        if self._pending_size >= BLOCK_CHARACTERS:
            self._flush()

    def finish(self, rows_by_rank: NDArray[np.uint32]) -> Arrays:
        self._flush()
        return {
            "blocks": np.frombuffer(self._blocks, np.uint8),
            "block_offsets": np.array(self._offsets, np.int64),
            "first_rows": np.array(self._first_rows, np.uint32),
            "rows": rows_by_rank,
        }

    def _flush(self) -> None:
        self._blocks += self._compress(msgspec.msgpack.encode(self._pending))
        self._offsets.append(len(self._blocks))
        self._first_rows.append(self._first_rows[-1] + len(self._pending))
        self._pending, self._pending_size = [], 0


class Fields:
    """Raises CorruptIndexError for bad offsets on opening, and for a bad block on reading it."""

    def __init__(self, arrays: Arrays, documents: int, path: str) -> None:
        self._blocks, self._offsets, self._first_rows, self._rows = arrays.values()
        self._path = path
        with verifying(path):
            require(
                len(self._offsets) == len(self._first_rows)
                and rises_to(self._offsets, len(self._blocks))
                and rises_to(self._first_rows, documents)
                and len(self._rows) == documents
                and (self._rows < documents).all(),
                "its offsets or rows do not fit its part",
            )

    def read(self, ranks: Sequence[int]) -> Iterator[tuple[int, StoredFields]]:
        """Yields these documents with their ranks, in the order that they are stored."""
        rows = self._rows[np.asarray(ranks, np.intp)]
        blocks = np.searchsorted(self._first_rows, rows, "right") - 1
        decompress = zstandard.ZstdDecompressor().decompress
        with verifying(self._path):
            for block, positions in groupby(np.argsort(rows).tolist(), blocks.__getitem__):
                first, end = self._first_rows[block : block + 2].tolist()
                packed = self._blocks[self._offsets[block] : self._offsets[block + 1]].data
                require(
                    0 <= zstandard.frame_content_size(packed) <= MAX_BLOCK_BYTES,
                    "a block is too large",
                )
                stored = _decode_block(decompress(packed))
                require(len(stored) == end - first, "a block has the wrong number of documents")
                for position in positions:
                    _check_metadata((document := stored[rows[position] - first])[-1])
                    yield ranks[position], document
