"""Chooses the parts to merge, and reads their documents back as records for the new part."""

from collections.abc import Callable, Iterator

import numpy as np

from asc_core.inversion import invert, occurrence_offsets
from asc_core.reading.records import Content, Record
from asc_core.reading.weights import pack_rows
from asc_core.schema import Schema
from asc_core.storage.term_names import field_prefix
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


def live_records(part: DraftPart, schema: Schema) -> Iterator[Record]:
    stored = part.stored
    stored.check_content(part.live)  # or damage would pass into the new part, under a new checksum
    readers = {
        field.name: _field_reader(part, number, schema.positions and field.kind == "text")
        for number, field in enumerate(schema.fields)
    }
    ranks = np.flatnonzero(part.live[stored.slots_by_rank]).tolist()
    documents = stored.fields.read(ranks) if stored.fields else ((r, ("", "", "{}")) for r in ranks)
    for rank, (title, text, metadata) in documents:
        slot, id_ = int(stored.slots_by_rank[rank]), stored.ids[rank].decode()
        contents = {name: content_at(slot) for name, content_at in readers.items()}
        yield Record("the index", id_, title, text, metadata, contents=contents)


def _field_reader(part: DraftPart, field: int, with_positions: bool) -> Callable[[int], Content]:
    """Returns a function from a live slot to what the document has in this search field."""
    numbers, lengths = part.walker.terms_of(field), part.stored.lengths[field]
    terms = np.arange(len(numbers), dtype=np.uint32)
    rows = invert(part.walker.lists(part.live, numbers, with_positions), terms, terms)
    prefix = field_prefix(field)
    vector_at = pack_rows(rows, [name.removeprefix(prefix) for name in part.walker.names(numbers)])
    offsets = occurrence_offsets(rows) if with_positions else None

    def content_at(slot: int) -> Content:
        content = Content([], *vector_at(slot), 0 if lengths is None else int(lengths[slot]))
        if offsets is not None and rows.occurrences is not None:
            content.occurrences = rows.occurrences[offsets[slot] : offsets[slot + 1]].tobytes()
        return content

    return content_at
