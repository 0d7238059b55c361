"""Updates document frequencies from a commit's additions and deletions, without a full recount."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain

import numpy as np

from asc_core.storage.frequencies import Frequencies
from asc_core.updating.draft import DraftPart


def update_frequencies(unmerged: list[list[DraftPart]], merged: list[list[DraftPart]]) -> None:
    """Updates those of the `merged` parts. Both arguments list each shard's parts."""
    counted = [[part for part in parts if part.frequencies is not None] for parts in unmerged]
    for shard, parts in enumerate(merged):
        for part in parts:
            if part.frequencies is None:  # its own shard most likely has its terms
                nearest_first = chain(counted[shard], *counted[:shard], *counted[shard + 1 :])
                part.frequencies = look_up(part.stored.walker.names(), nearest_first)
    changes = _changes(part for part in chain(*unmerged) if part.is_changed)
    # A fall wraps around, and wraps back when it is added.
    names, steps = list(changes), np.fromiter(changes.values(), np.int64).astype(np.uint32)
    for part in chain(*merged):
        assert part.frequencies is not None
        terms = part.stored.walker.numbers(names)
        part.frequencies[terms[terms >= 0]] += steps[terms >= 0]


def look_up(names: list[bytes], parts: Iterable[DraftPart]) -> Frequencies:
    """Finds each term's collection frequency in the first part that has it; any part would do."""
    frequencies, unknown = np.zeros(len(names), np.uint32), np.arange(len(names))
    for part in parts:
        if not len(unknown):
            break
        assert part.frequencies is not None
        terms = part.stored.walker.numbers([names[i] for i in unknown.tolist()])
        frequencies[unknown[terms >= 0]] = part.frequencies[terms[terms >= 0]]
        unknown = unknown[terms < 0]
    return frequencies


def _changes(parts: Iterable[DraftPart]) -> Counter[bytes]:
    changes: Counter[bytes] = Counter()
    for part in parts:
        for sign, marks in ((1, part.live > part.committed), (-1, part.live < part.committed)):
            if marks.any():
                counts = sign * part.stored.walker.counts(marks)
                terms = np.flatnonzero(counts)
                names = part.stored.walker.names(terms.tolist())
                changes.update(dict(zip(names, counts[terms].tolist(), strict=True)))
    return changes
