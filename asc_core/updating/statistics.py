"""Updates document frequencies from a commit's additions and deletions, without a full recount."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain

import numpy as np

from asc_core.storage.shard import Frequencies
from asc_core.updating.draft import DraftPart


class FrequencyChanges:
    def __init__(self, shards: list[list[DraftPart]]) -> None:
        """Counts the change in each term's frequency. Pass the parts from before any merge."""
        self._counted = [[p for p in parts if p.frequencies is not None] for parts in shards]
        changes: Counter[bytes] = Counter()
        for part in chain(*shards):
            for sign, marks in ((1, part.live > part.committed), (-1, part.live < part.committed)):
                if marks.any():
                    counts = sign * part.walker.counts(marks)
                    terms = np.flatnonzero(counts)
                    names = part.walker.names(terms.tolist())
                    changes.update(dict(zip(names, counts[terms].tolist(), strict=True)))
        self._names = list(changes)
        self._changes = np.fromiter(changes.values(), np.int64, len(changes))

    def frequencies(self, shard: int, part: DraftPart) -> Frequencies:
        if part.frequencies is not None:
            frequencies = part.frequencies.copy()
        else:  # a new or merged part: its own shard most likely has its terms, so look there first
            others = (parts for number, parts in enumerate(self._counted) if number != shard)
            frequencies = _look_up(part.walker.names(), chain(self._counted[shard], *others))
        terms = part.walker.numbers(self._names)
        frequencies[terms[terms >= 0]] += self._changes[terms >= 0]
        return frequencies


def _look_up(names: list[bytes], parts: Iterable[DraftPart]) -> Frequencies:
    """Finds each term's collection frequency in the first part that has it; any part would do."""
    frequencies, unknown = np.zeros(len(names), np.int64), np.arange(len(names))
    for part in parts:
        assert part.frequencies is not None
        terms = part.walker.numbers([names[i] for i in unknown.tolist()])
        frequencies[unknown[terms >= 0]] = part.frequencies[terms[terms >= 0]]
        if not len(unknown := unknown[terms < 0]):
            break
    return frequencies
