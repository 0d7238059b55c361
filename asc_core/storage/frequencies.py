"""A shard's document frequencies: a file with them all, and a small one with the changes since.

A commit changes the frequencies of a few terms, and writing or reading them all would be most of
its time.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from asc_contract.limits import MAX_DOCUMENTS
from asc_core.storage.container import FileEntry, require, unpack, verifying, write_packed
from asc_core.storage.manifest import shard_stem
from asc_core.storage.place import Place

Frequencies = NDArray[np.uint32]  # by term number: the live documents with it, in all shards

# With fewer terms than this, one whole file is quicker than two.
LEAST_TERMS_FOR_CHANGES = 4096
# A merge can leave a shard with fewer terms than its base has, but a base this much larger is
# written anew.
MOST_SHRINKING = 2


@dataclass(frozen=True, eq=False)
class Base:
    """The content of a frequencies file, which many generations can share."""

    file: FileEntry
    values: Frequencies

    @staticmethod
    def load(place: Place, file: FileEntry, terms: int) -> "Base":
        with verifying(f"{place.name}/{file.name}"):
            content = unpack(place.load(file)["packed"], 8 * MOST_SHRINKING * terms)
            values = np.frombuffer(content, np.uint64)
            require(values.max(initial=0) <= MAX_DOCUMENTS, "a frequency is too large")
        return Base(file, values.astype(np.uint32))

    def resized(self, terms: int) -> Frequencies:
        """A copy, cut short or filled up with zeros."""
        zeros = np.zeros(max(0, terms - len(self.values)), np.uint32)
        return np.concatenate([self.values[:terms], zeros])


@dataclass(frozen=True)
class StoredFrequencies:
    base: Base
    changes_file: FileEntry | None = None
    changes_written: int = 0  # by all the commits since the base


def load_frequencies(
    place: Place, base: Base, changes_file: FileEntry | None, terms: int
) -> tuple[StoredFrequencies, Frequencies]:
    """Also returns the values, for the terms of all the shard's parts in a row."""
    if not changes_file:
        with verifying(f"{place.name}/{base.file.name}"):
            require(len(base.values) == terms, "it does not fit its shard's parts")
        return StoredFrequencies(base), base.values
    with verifying(f"{place.name}/{changes_file.name}"):
        content = unpack(place.load(changes_file)["packed"], 4 + 8 * terms)
        require(len(content) % 8 == 4, "it is cut short")
        numbers = np.frombuffer(content, np.uint32)
        gaps, changed = numbers[1:].reshape(2, -1)
        positions = np.cumsum(gaps, dtype=np.int64)
        require((positions[-1:] < terms).all(), "it does not fit its shard's parts")
    (values := base.resized(terms))[positions] = changed
    return StoredFrequencies(base, changes_file, int(numbers[0])), values


def write_frequencies(folder: Path, shard: int, by_part: list[Frequencies]) -> FileEntry:
    values = np.concatenate(by_part, dtype=np.int64)
    return write_packed(folder, shard_stem(shard), "frequencies", values.data)


def store_frequencies(
    folder: Path, shard: int, by_part: list[Frequencies], last: StoredFrequencies | None
) -> StoredFrequencies:
    """Writes only the changes, until those of all the commits add up to as much as a new base."""
    values = np.concatenate(by_part)
    terms = len(values)
    if last and max(LEAST_TERMS_FOR_CHANGES, len(last.base.values) / MOST_SHRINKING) <= terms:
        shared = min(terms, len(last.base.values))
        differing = np.flatnonzero(values[:shared] != last.base.values[:shared])
        positions = np.concatenate([differing, np.arange(shared, terms)])
        if (written := last.changes_written + len(positions)) < terms:
            pieces = [written], np.diff(positions, prepend=0), values[positions]
            content = np.concatenate(pieces).astype(np.uint32)
            file = write_packed(folder, shard_stem(shard), "changes", content.data)
            return StoredFrequencies(last.base, file, written)
    return StoredFrequencies(Base(write_frequencies(folder, shard, [values]), values))
