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
IN_MEMORY_BYTES = 1 << 20  # so that a small commit need not make the file


class Spilled(NamedTuple):
    """Where some bytes lie in a Spill."""

    source: IO[bytes] | bytes
    offset: int
    size: int

    def read(self) -> bytes:
        if isinstance(self.source, bytes):
            return self.source[self.offset : self.offset + self.size]
        return os.pread(self.source.fileno(), self.size, self.offset)


class Spill:
    """A file with no name, so nothing is left of it if a build is killed. Threads can share it."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock, self._room_in_memory = folder, threading.Lock(), IN_MEMORY_BYTES
        self._file: IO[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()

    def put(self, content: bytes | memoryview) -> Spilled:
        with self._lock:
            if len(content) <= self._room_in_memory:
                self._room_in_memory -= len(content)
                return Spilled(bytes(content), 0, len(content))
            self._file = self._file or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            offset = self._file.tell()
            self._file.write(content)
            self._file.flush()
        return Spilled(self._file, offset, len(content))

    def put_all(self, contents: list[bytes]) -> list[Spilled]:
        """In one write."""
        sizes, whole = list(map(len, contents)), self.put(b"".join(contents))
        offsets = accumulate(sizes, initial=whole.offset)
        return [Spilled(whole.source, *each) for each in zip(offsets, sizes, strict=False)]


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
