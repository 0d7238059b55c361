"""Keeps a build's intermediate data on disk, so that its memory does not grow with the postings."""

import os
import tempfile
import threading
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import IO, NamedTuple, Self

import numpy as np

PIECE_BYTES = 2 << 20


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

    def put(self, content: bytes | memoryview) -> Spilled:
        with self._lock:
            offset = self._file.tell()
            self._file.write(content)
            self._file.flush()
        return Spilled(self._file, offset, len(content))

    def put_all(self, contents: list[bytes]) -> list[Spilled]:
        """In one write."""
        sizes = list(map(len, contents))
        offsets = accumulate(sizes, initial=self.put(b"".join(contents)).offset)
        return [Spilled(self._file, *each) for each in zip(offsets, sizes, strict=False)]


class SpilledBytes:
    """An array of bytes that grows on disk."""

    dtype = np.dtype(np.uint8)

    def __init__(self, spill: Spill) -> None:
        self._spill, self.size = spill, 0
        self._pieces: list[Spilled] = []

    def append(self, content: bytes | memoryview) -> None:
        for start in range(0, len(content), PIECE_BYTES):
            self._pieces.append(self._spill.put(content[start : start + PIECE_BYTES]))
        self.size += len(content)

    def pieces(self) -> Iterator[memoryview]:
        return (memoryview(piece.read()) for piece in self._pieces)
