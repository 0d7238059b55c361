"""The sparse matrices of big-ann-benchmarks."""

import os
from collections.abc import Iterator

import numpy as np

from asc_contract.errors import InputError
from asc_core.reading.names import DOCUMENT_NAMES
from asc_core.reading.objects import matrix_rows
from asc_core.reading.options import ReadOptions
from asc_core.reading.records import Record, RecordParser
from asc_core.reading.source import Source
from asc_core.reading.streams import seekable

HEADER_BYTES = 24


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
        content = np.asarray(np.memmap(file, np.uint8, "r", HEADER_BYTES))
    offsets, indices, values = np.split(content, np.cumsum([8 * (rows + 1), 4 * entries]))
    offsets = offsets.view("<i8")
    if offsets[0] != 0 or offsets[-1] != entries or (offsets[1:] < offsets[:-1]).any():
        raise InputError(f"{source.name}: its rows' offsets do not rise from 0 to {entries:,}")
    parser = RecordParser(DOCUMENT_NAMES, ReadOptions())
    for row in matrix_rows(offsets, indices.view("<i4"), values.view("<f4")):
        yield parser.parse(f"{source.name}: row {row['id']}", row)
