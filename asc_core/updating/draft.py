"""A shard's parts as a writer holds them, between one generation and the next."""

from collections.abc import Iterator

import numpy as np

from asc_core.caching import cached_property
from asc_core.filtering.evaluation import FilterEvaluator
from asc_core.storage.frequencies import Frequencies
from asc_core.storage.part import Bitmap, Marks, StoredPart
from asc_core.storage.shard import StoredShard


class DraftPart:
    """Work that grows with its size is done only after it has changed, as most commits are tiny."""

    def __init__(self, stored: StoredPart, committed: Marks | None = None) -> None:
        """`committed` marks the documents that the last generation counts. A new part has none."""
        self.stored = stored
        self.live = stored.marks(stored.occupied) if committed is None else committed.copy()
        self.committed = np.zeros_like(self.live) if committed is None else committed
        self.frequencies: Frequencies | None = None  # in the last generation
        self.documents = self._committed_documents = int(np.count_nonzero(self.live))
        self._is_new = committed is None

    @property
    def is_changed(self) -> bool:
        return self.documents != (0 if self._is_new else self._committed_documents)

    @cached_property
    def tokens(self) -> list[int]:
        """By search field."""
        lengths = self.stored.lengths
        return [0 if each is None else int(each[self.live].sum(dtype=np.int64)) for each in lengths]

    @cached_property
    def deleted(self) -> Bitmap:
        return self.stored.occupied ^ self.stored.bitmap(self.live)

    def ids(self, chosen: Marks) -> Iterator[str]:
        ranks = self.stored.arrays["ranks"][chosen].tolist()
        return (self.stored.ids[rank].decode() for rank in ranks)

    def rank_of(self, id_: str) -> int | None:
        """None unless a live document has this id."""
        rank = self.stored.ids.find(id_.encode())
        return rank if rank is not None and self.live[self.stored.slots_by_rank[rank]] else None

    def delete(self, id_: str) -> bool:
        if (rank := self.rank_of(id_)) is None:
            return False
        self.live[self.stored.slots_by_rank[rank]] = False
        self._note_deleted(1)
        return True

    def delete_where(self, filter_: FilterEvaluator) -> int:
        doomed = self.stored.marks(filter_.admitted(self.stored, self.stored.bitmap(self.live)))
        self.live &= ~doomed
        self._note_deleted(count := self.documents - int(np.count_nonzero(self.live)))
        return count

    def note_committed(self) -> None:
        if self.is_changed:
            self.committed, self._committed_documents = self.live.copy(), self.documents
        self._is_new = False

    def _note_deleted(self, count: int) -> None:
        if count:
            self.documents -= count
            vars(self).pop("tokens", None)
            vars(self).pop("deleted", None)


def draft_of(shard: StoredShard) -> list[DraftPart]:
    parts = [DraftPart(each, each.marks(shard.live(n))) for n, each in enumerate(shard.parts)]
    for part, frequencies in zip(parts, shard.frequencies, strict=False):
        part.frequencies = frequencies.copy()
    return parts
