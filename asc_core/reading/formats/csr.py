"""The sparse matrices of big-ann-benchmarks."""

import os
from collections.abc import Generator, Iterator
from functools import partial
from itertools import pairwise
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from asc_contract.errors import InputError
from asc_core.reading.blocks import parse_blocks
from asc_core.reading.names import DOCUMENT_NAMES
from asc_core.reading.objects import matrix_rows
from asc_core.reading.options import ReadOptions
from asc_core.reading.records import Record, RecordParser
from asc_core.reading.source import Source
from asc_core.reading.streams import seekable
from asc_core.workers import TASK_BYTES

HEADER_BYTES = 24


class _Block(NamedTuple):
    first_row: int
    offsets: NDArray[np.int64]
    indices: NDArray[np.int32]
    values: NDArray[np.float32]


def read_csr(source: Source) -> Iterator[Record]:
    """Three int64 (rows, columns, entries), int64 offsets, int32 indices and float32 values."""
    with seekable(source.stream, source.path) as file:
        size = os.fstat(file.fileno()).st_size
        header = file.read(HEADER_BYTES).ljust(HEADER_BYTES)
        rows, _, entries = np.frombuffer(header, "<i8").tolist()
        if min(rows, entries) < 0 or size != HEADER_BYTES + 8 * (rows + 1 + entries):
            raise InputError(
                f"{source.name} is cut short, or is not a big-ann matrix: its header says "
                f"{rows:,} rows and {entries:,} entries, and it has {size:,} bytes"
            )
        offsets = np.frombuffer(file.read(8 * (rows + 1)), "<i8")
        if offsets[0] != 0 or offsets[-1] != entries or (offsets[1:] < offsets[:-1]).any():
            raise InputError(f"{source.name}: its rows' offsets do not rise from 0 to {entries:,}")
        parser, read = RecordParser(DOCUMENT_NAMES, ReadOptions()), partial(_rows, source.name)
        yield from parse_blocks(_blocks(file, offsets), read, parser, source.workers)


def _blocks(file: BinaryIO, offsets: NDArray[np.int64]) -> Iterator[_Block]:
    indices_start = HEADER_BYTES + offsets.nbytes
    values_start = indices_start + 4 * int(offsets[-1])
    # A row takes about as long as ten entries, and an entry as long as 20 bytes of JSON.
    work = 20 * (offsets[:-1] + 10 * np.arange(len(offsets) - 1))
    firsts = np.unique(work // TASK_BYTES, return_index=True)[1].tolist()
    for first, end in pairwise([*firsts, len(offsets) - 1]):
        skipped, size = 4 * int(offsets[first]), 4 * int(offsets[end] - offsets[first])
        yield _Block(
            first,
            offsets[first : end + 1] - offsets[first],
            np.frombuffer(os.pread(file.fileno(), size, indices_start + skipped), "<i4"),
            np.frombuffer(os.pread(file.fileno(), size, values_start + skipped), "<f4"),
        )


def _rows(name: str, _: RecordParser, block: _Block) -> Generator[tuple[str, object], None, None]:
    for row in matrix_rows(block.offsets, block.indices, block.values):
        row["id"] += block.first_row
        yield f"{name}: row {row['id']}", row
