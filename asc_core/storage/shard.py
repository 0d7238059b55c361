"""One generation of a shard: its parts, their deletion marks and the document frequencies."""

from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asc_contract.errors import CorruptIndexError
from asc_contract.schema import ShardSize
from asc_core.clustering.shape import OCTET
from asc_core.storage.container import FileEntry, require, unpack, verifying, write_packed
from asc_core.storage.manifest import Manifest, PartEntry, ShardEntry, shard_stem
from asc_core.storage.part import PADDING, Bitmap, StoredPart
from asc_core.storage.place import Place

Frequencies = NDArray[np.int64]  # by a part's term number: live documents with it, in all shards
OpenParts = MutableMapping[PartEntry, StoredPart]


class StoredShard:
    def __init__(self, place: Place, manifest: Manifest, number: int, known: OpenParts) -> None:
        """Parts in `known` are not read again, and the others are added to it."""
        self.entry = entry = manifest.shard(number)
        self.parts: list[StoredPart] = []
        for each in entry.parts:
            known[each] = part = known.get(each) or StoredPart(place, each, manifest.schema)
            self.parts.append(part)
        self.deleted: list[Bitmap | None] = [None] * len(self.parts)
        self.frequencies: list[Frequencies] = []
        self._live: dict[int, Bitmap] = {}
        if entry.deletions_file:
            sizes = [part.shape.octets + PADDING for part in self.parts]
            bitmaps = _split(place, entry.deletions_file, np.uint8, sizes)
            self.deleted = [bitmap if bitmap.any() else None for bitmap in bitmaps]
        if entry.frequencies_file:
            sizes = [part.terms for part in entry.parts]
            self.frequencies = _split(place, entry.frequencies_file, np.int64, sizes)
            if any(((each < 0) | (each > manifest.documents)).any() for each in self.frequencies):
                raise CorruptIndexError(f"{entry.frequencies_file.name} does not fit the index")

    def live(self, part: int) -> Bitmap:
        if part not in self._live:
            occupied, deleted = self.parts[part].occupied, self.deleted[part]
            self._live[part] = occupied if deleted is None else occupied & ~deleted
        return self._live[part]

    def find(self, id_: str) -> tuple[int, int] | None:
        """Returns the part number and rank of the live document with this id, or None."""
        for number, (part, deleted) in enumerate(zip(self.parts, self.deleted, strict=True)):
            if (rank := part.ids.find(id_.encode())) is not None:
                if deleted is None:
                    return number, rank
                octet, lane = divmod(part.slots_by_rank.item(rank), OCTET)
                if not deleted.item(octet) >> lane & 1:
                    return number, rank
        return None


def shard_size(entry: ShardEntry) -> ShardSize:
    deleted = sum(part.documents for part in entry.parts) - entry.documents
    postings = sum(part.postings for part in entry.parts)
    file_bytes = sum(file.size for file in entry.files)
    return ShardSize(entry.documents, deleted, len(entry.parts), postings, file_bytes)


def write_deletions(folder: Path, shard: int, bitmaps: list[Bitmap]) -> FileEntry | None:
    marks = np.concatenate(bitmaps)
    return write_packed(folder, shard_stem(shard), "deletions", marks.data) if marks.any() else None


def write_frequencies(folder: Path, shard: int, by_part: list[Frequencies]) -> FileEntry:
    return write_packed(folder, shard_stem(shard), "frequencies", np.concatenate(by_part).data)


def _split(place: Place, file: FileEntry, kind: type, sizes: list[int]) -> list[NDArray[Any]]:
    size = sum(sizes) * np.dtype(kind).itemsize
    with verifying(f"{place.name}/{file.name}"):
        content = unpack(place.load(file)["packed"], size)
        require(len(content) == size, "it does not fit its shard's parts")
    return np.split(np.frombuffer(content, kind), np.cumsum(sizes[:-1], dtype=np.int64))
