"""Keeps a build's intermediate data on disk, so that its memory does not grow with the postings."""

import os
import pickle
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from asc_core.rows import Rows


class Spilled(NamedTuple):
    """Where some bytes lie in a Spill."""

    file: IO[bytes]
    offset: int
    size: int

    def read(self) -> bytes:
        return os.pread(self.file.fileno(), self.size, self.offset)


class Spill:
    """A file with no name, so nothing is left of it if a build is killed. Threads can share it."""

    def __init__(self, folder: Path) -> None:
        self._file, self._lock = tempfile.TemporaryFile(dir=folder), threading.Lock()  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def put(self, content: bytes) -> Spilled:
        with self._lock:
            offset = self._file.tell()
            self._file.write(content)
            self._file.flush()
        return Spilled(self._file, offset, len(content))


def packed(rows: Rows) -> bytes:
    """The rows in a half to a quarter of their size."""
    arrays = np.diff(rows.offsets), rows.columns, rows.weights, rows.occurrences
    return pickle.dumps([each if each is None else _narrowed(each) for each in arrays], protocol=5)


def unpacked(pieces: Sequence[Spilled], width: int) -> Rows:
    """The rows of all the pieces, one below the other."""
    sizes, columns, weights, occurrences = zip(
        *(pickle.loads(p.read()) for p in pieces), strict=True
    )
    return Rows(
        np.cumsum(np.concatenate([[0], *sizes], dtype=np.int64)),
        np.concatenate(columns, dtype=np.uint32),
        np.concatenate(weights, dtype=np.float32),
        width,
        None if occurrences[0] is None else np.concatenate(occurrences, dtype=np.uint32),
    )


def _narrowed(values: NDArray[Any]) -> NDArray[Any]:
    """Values that are not negative, in the smallest type that holds them exactly."""
    if (top := values.max(initial=0)) > np.iinfo(np.uint16).max:
        return values
    narrow = values.astype(np.min_scalar_type(int(top)))
    return narrow if values.dtype.kind != "f" or np.array_equal(narrow, values) else values
