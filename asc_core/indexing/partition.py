"""Distributes records to their shards by id, and buffers each shard's in a spool file."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import xxhash

from asc_contract.errors import InputError
from asc_core.reading.records import Record

# The total buffer of all spools. A spool opens its file only to flush, so there can be any number.
BUFFER_BYTES = 16 << 20
READ_BYTES = 1 << 18
LENGTH_BYTES = 8


def framed(content: bytes) -> bytes:
    return len(content).to_bytes(LENGTH_BYTES) + content


def read_frame(file: BinaryIO) -> bytes:
    """Returns no bytes at the file's end."""
    return file.read(int.from_bytes(file.read(LENGTH_BYTES)))


def shard_of(id_: str, shards: int) -> int:
    return xxhash.xxh3_64_intdigest(id_.encode()) % shards


@dataclass
class Spool:
    """One shard's records, on disk."""

    path: Path
    count: int = 0
    buffer: bytearray = field(default_factory=bytearray)
    flushed: int = 0  # bytes

    @staticmethod
    def of(folder: Path, shard: int, count: int = 0) -> "Spool":
        return Spool(folder / f"shard{shard}.spool", count)

    def add(self, record: Record) -> None:
        self.buffer += framed(record.encode())
        self.count += 1

    def flush(self) -> None:
        with self.path.open("ab") as file:
            file.write(self.buffer)
        self.flushed, self.buffer = self.flushed + len(self.buffer), bytearray()

    def mark(self) -> tuple[int, int]:
        return self.count, self.flushed + len(self.buffer)

    def roll_back(self, mark: tuple[int, int]) -> None:
        """Rolls back to `mark`, even after a flush that failed halfway."""
        self.count, size = mark
        del self.buffer[max(0, size - self.flushed) :]
        self.flushed = min(size, self.flushed)
        if self.path.exists():
            os.truncate(self.path, self.flushed)

    def read(self) -> Iterator[bytes]:
        """Yields the records, still encoded."""
        with self.path.open("rb", READ_BYTES) as file:
            for _ in range(self.count):
                yield read_frame(file)


def deal(records: Iterable[Record], spools: list[Spool]) -> Iterator[tuple[Record, int]]:
    """Adds each record to its shard's spool, and yields it with its position there."""
    for record in records:
        spool = spools[shard_of(record.id, len(spools))]
        spool.add(record)
        if len(spool.buffer) * len(spools) > BUFFER_BYTES:
            spool.flush()
        yield record, spool.count - 1


def partition(records: Iterable[Record], shards: int, folder: Path) -> list[Spool]:
    spools = [Spool.of(folder, shard) for shard in range(shards)]
    if not sum(1 for _ in deal(records, spools)):
        raise InputError("the corpus has no records; `asc create` makes an empty index")
    for spool in spools:
        spool.flush()
    return spools
