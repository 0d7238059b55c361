"""One search field of a part, on its way from batches of rows to posting lists.

The postings wait on disk throughout. Once every term is known, each batch is split into ranges of
terms. Once the documents are clustered, each range is read back and inverted by itself.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asc_core.analysis.words import STOP_MARK
from asc_core.indexing.batches import FieldBatch
from asc_core.indexing.interner import Interner
from asc_core.inversion import split_columns
from asc_core.reading.weights import term_ends
from asc_core.rows import Rows, packed, unpacked
from asc_core.storage.spill import Spill, Spilled

# A range takes 16 bytes a posting to invert, and a pass over all the documents.
MOST_RANGES = 32
LEAST_RANGE_POSTINGS = 500_000

Numbers = NDArray[np.uint32]


class _Waiting(NamedTuple):
    rows: Spilled
    numbers: Spilled  # of the batch's terms, in the whole field


class FieldCollector:
    def __init__(self, spill: Spill) -> None:
        self._spill, self.terms = spill, Interner()
        self.frequencies = np.zeros(0, np.int64)  # by term number, with room to spare
        self.batches: list[_Waiting] = []
        self.lengths, self.sample = bytearray(), bytearray()

    def add(self, batch: FieldBatch) -> None:
        numbers = self.terms.numbers(batch.terms)
        if len(self.terms) > len(self.frequencies):
            self.frequencies = np.pad(self.frequencies, (0, len(self.terms)))
        self.frequencies[numbers] += batch.frequencies
        self.batches.append(_Waiting(*self._spill.put_all([batch.rows, numbers.tobytes()])))
        self.lengths += batch.lengths.data
        self.sample += batch.sample.data


class SortedField:
    """A field whose terms are numbered in the order of their names."""

    def __init__(self, collected: FieldCollector, is_text: bool) -> None:
        self._batches, numbers = collected.batches, collected.terms.in_order()
        self._ranks = ranks_of(numbers)
        self._names = collected.terms.joined(numbers)
        self._name_starts = np.append(0, term_ends(self._names) + 1)
        self.frequencies = collected.frequencies[numbers]
        self.lengths = np.frombuffer(collected.lengths, np.uint32) if is_text else None  # by row
        self.sample = None if is_text else np.frombuffer(collected.sample, np.float32)
        self._cuts = _even_cuts(self.frequencies)
        self.ranges = range(len(self._cuts) - 1)
        self._range_of = np.repeat(np.array(self.ranges, np.uint32), np.diff(self._cuts))
        self._pieces: dict[int, list[Spilled]] = {}  # by batch and range

    @property
    def tokens(self) -> int:
        return 0 if self.lengths is None else int(self.lengths.sum())

    @property
    def scored_frequencies(self) -> NDArray[np.int64]:
        """The frequencies, with 0 for each stop word."""
        last_bytes = np.frombuffer(self._names, np.uint8)[self._name_starts[1:] - 2]
        is_stop_word = (last_bytes == ord(STOP_MARK)) & (self.lengths is not None)
        return np.where(is_stop_word, 0, self.frequencies)

    def split_batch(self, number: int, spill: Spill) -> Rows:
        """Moves a batch to `spill` range by range, and returns its rows."""
        waiting = self._batches[number]
        ranks = self._ranks[np.frombuffer(waiting.numbers.read(), np.uint32)]
        rows = unpacked([waiting.rows.read()], len(self._ranks))
        rows = replace(rows, columns=ranks.take(rows.columns))
        pieces = packed(split_columns(rows, self._cuts, self._range_of), len(rows))
        self._pieces[number] = spill.put_all(pieces)
        return rows

    def read_range(self, number: int) -> tuple[int, bytes, Rows]:
        """A range's first term, its terms' names joined, and all the documents' postings in it."""
        first, end = self._cuts[number : number + 2].tolist()
        pieces = (self._pieces[batch][number].read() for batch in range(len(self._batches)))
        names = self._names[self._name_starts[first] : self._name_starts[end]]
        return first, names, unpacked(pieces, end - first)


def ranks_of(in_order: Numbers) -> Numbers:
    """The inverse of a permutation."""
    ranks = np.empty_like(in_order)
    ranks[in_order] = np.arange(len(in_order))
    return ranks


def _even_cuts(frequencies: NDArray[np.int64]) -> Numbers:
    """The first term of each range, and the number of terms. No range is empty."""
    before = np.append(0, np.cumsum(frequencies))
    ranges = min(1 + int(before[-1]) // LEAST_RANGE_POSTINGS, MOST_RANGES)
    shares = before[-1] * np.arange(ranges + 1) // ranges
    return np.unique(np.searchsorted(before, shares)).astype(np.uint32)
