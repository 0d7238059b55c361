"""A shard's parts as a writer holds them, between one generation and the next."""

from dataclasses import dataclass

import numpy as np

from asc_core.caching import cached_property
from asc_core.filtering.evaluation import FilterEvaluator
from asc_core.storage.part import Marks, StoredPart
from asc_core.storage.shard import Frequencies, StoredShard
from asc_core.storage.walk import Walker


@dataclass(eq=False)
class DraftPart:
    stored: StoredPart
    live: Marks
    committed: Marks  # the documents that were live in the last generation; none in a new part
    frequencies: Frequencies | None = None  # in the last generation

    @staticmethod
    def new(stored: StoredPart) -> "DraftPart":
        live = stored.marks(stored.occupied)
        return DraftPart(stored, live, np.zeros_like(live))

    @cached_property
    def walker(self) -> Walker:
        return Walker(self.stored)

    @property
    def documents(self) -> int:
        return int(np.count_nonzero(self.live))

    @property
    def tokens(self) -> list[int]:
        """By search field."""
        lengths = self.stored.lengths
        return [0 if each is None else int(each[self.live].sum(dtype=np.int64)) for each in lengths]

    def delete(self, id_: str) -> bool:
        if (rank := self.stored.ids.find(id_.encode())) is None:
            return False
        slot = self.stored.slots_by_rank[rank]
        was_live, self.live[slot] = self.live[slot], False
        return bool(was_live)

    def delete_where(self, filter_: FilterEvaluator) -> int:
        stored, before = self.stored, self.documents
        self.live &= ~stored.marks(filter_.admitted(stored, stored.bitmap(self.live)))
        return before - self.documents


def draft_of(shard: StoredShard) -> list[DraftPart]:
    parts = []
    for number, stored in enumerate(shard.parts):
        live = stored.marks(shard.live(number))
        frequencies = shard.frequencies[number] if shard.frequencies else None
        parts.append(DraftPart(stored, live, live.copy(), frequencies))
    return parts
