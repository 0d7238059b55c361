"""One generation of a shard: its parts, their deletion marks and the document frequencies."""

from collections.abc import MutableMapping
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asc_contract.errors import CorruptIndexError
from asc_contract.schema import ShardSize
from asc_core.clustering.shape import OCTET
from asc_core.storage.container import FileEntry, require, unpack, verifying, write_packed
from asc_core.storage.frequencies import Base, Frequencies, StoredFrequencies, load_frequencies
from asc_core.storage.manifest import Manifest, PartEntry, ShardEntry, shard_stem
from asc_core.storage.part import PADDING, Bitmap, StoredPart
from asc_core.storage.place import Place

# A part by its entry, and a base of frequencies by its file.
OpenFiles = MutableMapping[PartEntry | FileEntry, Any]


class StoredShard:
    def __init__(self, place: Place, manifest: Manifest, number: int, known: OpenFiles) -> None:
        """What is in `known` is not read again, and the rest is added to it."""
        self.entry = entry = manifest.shard(number)
        self.parts: list[StoredPart] = []
        for each in entry.parts:
            known[each] = part = known.get(each) or StoredPart(place, each, manifest.schema)
            self.parts.append(part)
        self.deleted: list[Bitmap | None] = [None] * len(self.parts)
        self.frequencies: list[Frequencies] = []  # by part
        self.stored_frequencies: StoredFrequencies | None = None
        self._live: dict[int, Bitmap] = {}
        if file := entry.deletions_file:
            sizes = [part.shape.octets + PADDING for part in self.parts]
            with verifying(f"{place.name}/{file.name}"):
                marks = np.frombuffer(unpack(place.load(file)["packed"], sum(sizes)), np.uint8)
                require(len(marks) == sum(sizes), "it does not fit its shard's parts")
            self.deleted = [each if each.any() else None for each in _split(marks, sizes)]
        if file := entry.frequencies_file:
            terms = sum(sizes := [part.terms for part in entry.parts])
            known[file] = base = known.get(file) or Base.load(place, file, terms)
            loaded = load_frequencies(place, base, entry.changes_file, terms)
            self.stored_frequencies, values = loaded
            if values.max(initial=0) > manifest.documents:
                raise CorruptIndexError(f"{file.name} does not fit the index")
            self.frequencies = _split(values, sizes)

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


def _split(values: NDArray[Any], sizes: list[int]) -> list[NDArray[Any]]:
    return [values[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]
