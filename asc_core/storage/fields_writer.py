"""Writes titles, texts and metadata as the records that fields.pyx reads, in input order."""

from array import array
from collections.abc import Callable, Iterable

import msgspec
import numpy as np
import zstandard
from numpy.typing import NDArray

from asc_core.batching import batched
from asc_core.cores import in_threads
from asc_core.storage.container import Arrays
from asc_core.storage.fields import MOST_PLAIN_BYTES, most_packed_bytes, write_records
from asc_core.storage.frames import measure
from asc_core.storage.symbols_writer import SymbolWriter

StoredFields = tuple[str, str, str]  # title, text and metadata
ReadBatch = Callable[[int], list[StoredFields]]

# Small enough that a sample has batches from all over a part.
BATCH_CHARACTERS = 32_768
BATCHES_AT_ONCE = 16  # for one thread to encode
# Twice this sample makes the file under 1% smaller.
SAMPLE_BYTES = 16 << 20
# The sample is shuffled in pieces, or the words of the first long documents would fill the table.
PIECE_BYTES = 1024
# A pair must be this frequent in the sample to become a symbol. The count grows with the sample, so
# that the table of prose fills up at about the sample's end.
LEAST_COUNT, BYTES_PER_FURTHER_COUNT = 3, 5 << 20
# Packed records cannot be mapped from their file, so packing must save a good deal on some probes.
MOST_PACKED_SHARE = 0.8

decode_batch = msgspec.msgpack.Decoder(list[StoredFields]).decode


def waiting_batches(documents: Iterable[StoredFields]) -> list[bytes]:
    """Symbols are learned from the whole part, so its documents wait in these batches."""
    batches = batched(documents, lambda document: sum(map(len, document)), BATCH_CHARACTERS)
    return list(map(msgspec.msgpack.encode, batches))


def write_fields(read_batch: ReadBatch, batches: int, rows_by_rank: NDArray[np.uint32]) -> Arrays:
    """The arrays of a fields file, for the documents of batches 0 to `batches` - 1.

    Several threads call `read_batch` at once.
    """
    symbols = _learn_symbols(read_batch, batches)

    def encode(first: int) -> list[bytes]:
        numbers = range(first, min(first + BATCHES_AT_ONCE, batches))
        values = [value for number in numbers for value in _values(read_batch(number))]
        return symbols.encode(values) if symbols else values

    records, starts = bytearray(), array("Q")
    for values in in_threads(encode, range(0, batches, BATCHES_AT_ONCE)):
        write_records(values, records, starts)
    width = max(1, (len(records).bit_length() + 7) // 8)
    by_rank = np.frombuffer(starts, np.uint64)[rows_by_rank]
    may_pack = len(records) <= most_packed_bytes(len(starts))
    # Symbols gain nothing from similar neighbours, such as log lines or overlapping chunks.
    is_packed = may_pack and (not symbols or measure([memoryview(records)])[1] <= MOST_PACKED_SHARE)
    return {
        "starts": by_rank.view(np.uint8).reshape(-1, 8)[:, :width].flatten(),
        "records": np.frombuffer(b"" if is_packed else records, np.uint8),
        "pairs": symbols.pairs if symbols else np.empty(0, np.uint16),
        "packed": np.frombuffer(zstandard.compress(records) if is_packed else b"", np.uint8),
    }


def _learn_symbols(read_batch: ReadBatch, batches: int) -> SymbolWriter | None:
    """Returns None for a part that is to be stored plain: it is small, or no pair recurs."""
    sample: list[bytes] = []
    seen = sampled = 0
    # A batch with a very long document gives no more than its share of the sample.
    share = max(BATCH_CHARACTERS, SAMPLE_BYTES // max(1, batches))
    for number in _shuffled(batches):
        values = _values(read_batch(number))
        seen += (size := sum(map(len, values)))
        step = PIECE_BYTES * max(1, size // share)
        pieces = [v[at : at + PIECE_BYTES] for v in values for at in range(0, len(v), step)]
        sample += pieces
        sampled += sum(map(len, pieces))
        if sampled >= SAMPLE_BYTES:
            break
    if seen <= MOST_PLAIN_BYTES:
        return None
    least_count = LEAST_COUNT + sampled // BYTES_PER_FURTHER_COUNT
    symbols = SymbolWriter([sample[number] for number in _shuffled(len(sample))], least_count)
    return symbols if len(symbols.pairs) else None


def _values(documents: list[StoredFields]) -> list[bytes]:
    """Three for each document. Empty metadata is stored as no bytes."""
    return [
        value.encode()
        for title, text, metadata in documents
        for value in (title, text, "" if metadata == "{}" else metadata)
    ]


def _shuffled(count: int) -> list[int]:
    """Sorts by a Fibonacci hash, which unlike NumPy's generators is the same in every version."""
    hashes = np.arange(count, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return list(np.argsort(hashes).tolist())
