"""Collection-wide document frequencies, by merging the parts' sorted vocabularies from disk."""

from bisect import bisect_right
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from asc_core.indexing.interner import Interner
from asc_core.indexing.partition import framed, read_frame
from asc_core.reading.weights import join_terms
from asc_core.storage.container import FileEntry
from asc_core.storage.frequencies import write_frequencies
from asc_core.storage.part import StoredPart
from asc_core.storage.walk import Walker

# Terms read or written at a time. Files are reopened for each batch, so neither memory nor the
# limit on open files restricts the size of a corpus.
BATCH = 4096

Counts = NDArray[np.int64]

_decode_batch = msgspec.msgpack.Decoder(tuple[list[bytes], bytes]).decode


def vocabulary_path(folder: Path, stem: str) -> Path:
    return folder / f"{stem}.vocabulary"


def write_vocabulary(folder: Path, stem: str, part: StoredPart) -> None:
    """Writes the terms and their frequencies, in batches."""
    walker = Walker(part)
    frequencies = walker.sizes()
    with vocabulary_path(folder, stem).open("wb") as file:
        for first in range(0, len(frequencies), BATCH):
            batch = frequencies[first : first + BATCH]
            names = walker.names(range(first, first + len(batch)))
            file.write(framed(msgspec.msgpack.encode((names, batch.data))))


def count_frequencies(folder: Path, stems: list[str]) -> list[FileEntry]:
    """Writes, for each part, how many documents of all parts hold each of its terms."""
    vocabularies = [_Vocabulary(folder, stem) for stem in stems]
    while unfinished := [each for each in vocabularies if each.read_on()]:
        # Every part has read all its terms up to this one.
        last = min(each.names[-1] for each in unfinished)
        terms, taken = Interner(), [each.take(last) for each in unfinished]
        numbers = [terms.numbers(names) for names, _ in taken]
        totals = np.zeros(len(terms), np.int64)
        for own, (_, frequencies) in zip(numbers, taken, strict=True):
            totals[own] += frequencies
        for own, each in zip(numbers, unfinished, strict=True):
            each.write_totals(totals[own])
    return [
        write_frequencies(folder, shard, [np.fromfile(each.totals_path, np.int64)])
        for shard, each in enumerate(vocabularies)
    ]


class _Vocabulary:
    """A window on one part's terms, and the file for their totals."""

    def __init__(self, folder: Path, stem: str) -> None:
        self._path, self._offset = vocabulary_path(folder, stem), 0
        self.names: list[bytes] = []
        self._frequencies: Counts = np.zeros(0, np.int64)
        self.totals_path = folder / f"{stem}.totals"
        self.totals_path.write_bytes(b"")  # an interrupted count may have left some

    def read_on(self) -> bool:
        """Fills the window, and returns whether any terms are left."""
        if len(self.names) < BATCH:
            with self._path.open("rb") as file:
                file.seek(self._offset)
                frame, self._offset = read_frame(file), file.tell()
            if frame:
                names, frequencies = _decode_batch(frame)
                self.names += names
                self._frequencies = np.append(
                    self._frequencies, np.frombuffer(frequencies, np.int64)
                )
        return bool(self.names)

    def take(self, last: bytes) -> tuple[bytes, Counts]:
        count = bisect_right(self.names, last)
        names, self.names = self.names[:count], self.names[count:]
        frequencies, self._frequencies = np.split(self._frequencies, [count])
        return join_terms(names), frequencies

    def write_totals(self, totals: Counts) -> None:
        with self.totals_path.open("ab") as file:
            file.write(totals.data)
