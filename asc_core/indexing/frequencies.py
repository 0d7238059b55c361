"""Collection-wide document frequencies, by merging the parts' sorted vocabularies from disk."""

import heapq
from collections.abc import Iterator
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from asc_core.storage.container import FileEntry
from asc_core.storage.part import StoredPart
from asc_core.storage.shard import write_frequencies
from asc_core.storage.walk import Walker

# Terms read or written at a time. Files are reopened for each batch, so neither memory nor the
# limit on open files restricts the size of a corpus.
BATCH = 4096


def vocabulary_path(folder: Path, stem: str) -> Path:
    return folder / f"{stem}.vocabulary"


def write_vocabulary(folder: Path, stem: str, part: StoredPart) -> None:
    """Writes each term and its frequency. Hex keeps the terms' order and has no white space."""
    walker = Walker(part)
    pairs = zip(walker.names(), walker.counts(part.marks(part.occupied)).tolist(), strict=True)
    with vocabulary_path(folder, stem).open("w", encoding="ascii") as file:
        file.writelines(f"x{name.hex()} {frequency}\n" for name, frequency in pairs)


def count_frequencies(folder: Path, stems: list[str]) -> list[FileEntry]:
    """Writes, for each part, how many documents of all parts hold each of its terms."""
    totals = [_Totals(folder / f"{stem}.totals") for stem in stems]
    vocabularies = (_read(vocabulary_path(folder, stem), part) for part, stem in enumerate(stems))
    for _, group in groupby(heapq.merge(*vocabularies), itemgetter(0)):
        holders = list(group)
        total = sum(frequency for _, _, frequency in holders)
        for _, part, _ in holders:
            totals[part].append(total)
    return [write_frequencies(folder, shard, [each.read()]) for shard, each in enumerate(totals)]


def _read(path: Path, part: int) -> Iterator[tuple[bytes, int, int]]:
    offset = 0
    while True:
        with path.open("rb") as file:
            file.seek(offset)
            lines = list(islice(file, BATCH))
        if not lines:
            return
        offset += sum(map(len, lines))
        for name, frequency in map(bytes.split, lines):
            yield name, part, int(frequency)


class _Totals:
    def __init__(self, path: Path) -> None:
        path.write_bytes(b"")  # an interrupted count may have left some
        self._path = path
        self._pending: list[int] = []

    def append(self, total: int) -> None:
        self._pending.append(total)
        if len(self._pending) == BATCH:
            self._flush()

    def read(self) -> NDArray[np.int64]:
        self._flush()
        return np.fromfile(self._path, np.int64)

    def _flush(self) -> None:
        with self._path.open("ab") as file:
            file.write(np.array(self._pending, np.int64).data)
        self._pending.clear()
