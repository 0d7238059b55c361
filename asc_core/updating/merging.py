"""Chooses the parts to merge, and reads their documents back as records for the new part."""

from collections.abc import Iterator

import numpy as np

from asc_core.inversion import invert
from asc_core.reading.records import Record
from asc_core.reading.weights import pack_rows
from asc_core.updating.draft import DraftPart

# Each part adds microseconds to every search, but a merge has to cluster its documents again. Up to
# this many documents a merge takes about a second, so two parts of equal size are worth merging.
SMALL_PART = 16_384
# Larger merges wait until the parts hold this many times the documents of the largest of them.
GROWTH = 8


def count_to_merge(sizes: list[int]) -> int:
    """Given the parts' sizes in descending order, returns how many of the last to merge, or 0."""
    for first, largest in enumerate(sizes[:-1]):
        total = sum(sizes[first:])
        if total >= (2 if total <= SMALL_PART else GROWTH) * largest:
            return len(sizes) - first
    return 0


def live_records(part: DraftPart, is_text: bool) -> Iterator[Record]:
    stored, names = part.stored, part.walker.names()
    stored.check_content(part.live)  # or damage would pass into the new part, under a new checksum
    terms = np.arange(len(names), dtype=np.uint32)
    slots = np.arange(stored.shape.slots, dtype=np.uint32)
    vector_at = pack_rows(invert(part.walker.lists(part.live), terms, terms, slots), names)
    ranks = np.flatnonzero(part.live[stored.slots_by_rank]).tolist()
    documents = stored.fields.read(ranks) if stored.fields else ((r, ("", "", "{}")) for r in ranks)
    for rank, (title, text, metadata) in documents:
        slot = int(stored.slots_by_rank[rank])
        length = int(stored.arrays["lengths"][slot]) if is_text else None
        id_ = stored.ids[rank].decode()
        yield Record("the index", id_, title, text, metadata, *vector_at(slot), length)
