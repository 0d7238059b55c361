"""Chooses the parts to merge, reads their documents back as records, and builds the new part."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from asc_core.indexing.part import PartBuilder
from asc_core.inversion import invert, occurrence_offsets
from asc_core.progress import SHARE_DONE, progress_bar
from asc_core.reading.records import Content, Record
from asc_core.reading.weights import pack_rows
from asc_core.schema import Schema
from asc_core.storage.folder import Folder
from asc_core.storage.manifest import shard_stem
from asc_core.storage.part import Marks, StoredPart
from asc_core.storage.term_names import field_prefix
from asc_core.updating.draft import DraftPart

# Each part adds microseconds to every search, but a merge has to cluster its documents again. Up to
# this many documents a merge takes about a second, so two parts of equal size are worth merging.
SMALL_PART = 16_384
# Larger merges wait until the parts hold this many times the documents of the largest of them.
GROWTH = 8

# Given a shard's parts, the largest first, it returns those to merge.
MergePolicy = Callable[[list[DraftPart]], list[DraftPart]]


def count_to_merge(sizes: list[int], small_growth: int = 2) -> int:
    """Given the parts' sizes in descending order, returns how many of the last to merge, or 0."""
    for first, largest in enumerate(sizes[:-1]):
        total = sum(sizes[first:])
        if total >= (small_growth if total <= SMALL_PART else GROWTH) * largest:
            return len(sizes) - first
    return 0


def due_to_merge(parts: list[DraftPart], small_growth: int = 2) -> list[DraftPart]:
    return parts[len(parts) - count_to_merge([part.documents for part in parts], small_growth) :]


def build_part(
    schema: Schema,
    folder: Path,
    shard: int,
    records: Iterable[Record],
    count: int,
    progress: bool = False,
) -> StoredPart:
    options = {"total": count, "bar_format": SHARE_DONE, "delay": 1}
    with progress_bar(f"indexing shard {shard}", progress, **options) as bar:
        builder = PartBuilder(schema, folder, shard_stem(shard), bar.update)
        entry = builder.build(map(Record.encode, records))
    return StoredPart(Folder(folder), entry, schema)


def live_records(stored: StoredPart, live: Marks, schema: Schema) -> Iterator[Record]:
    stored.check_content(live)  # or damage would pass into the new part, under a new checksum
    readers = {
        field.name: field_reader(stored, live, schema, n) for n, field in enumerate(schema.fields)
    }
    ranks = np.flatnonzero(live[stored.slots_by_rank]).tolist()
    documents = stored.fields.read(ranks) if stored.fields else ((r, ("", "", "{}")) for r in ranks)
    for rank, (title, text, metadata) in documents:
        slot, id_ = int(stored.slots_by_rank[rank]), stored.ids[rank].decode()
        contents = {name: content_at(slot) for name, content_at in readers.items()}
        yield Record("the index", id_, title, text, metadata, contents=contents)


def field_reader(
    stored: StoredPart, live: Marks, schema: Schema, field: int
) -> Callable[[int], Content]:
    """Returns a function from a live slot to what the document has in this search field."""
    with_positions = schema.positions and schema.fields[field].kind == "text"
    numbers, lengths = stored.walker.terms_of(field), stored.lengths[field]
    terms = np.arange(len(numbers), dtype=np.uint32)
    rows = invert(stored.walker.lists(live, numbers, with_positions), terms, terms)
    prefix = field_prefix(field)
    vector_at = pack_rows(
        rows, [name.removeprefix(prefix) for name in stored.walker.names(numbers)]
    )
    offsets = occurrence_offsets(rows) if with_positions else None

    def content_at(slot: int) -> Content:
        content = Content([], *vector_at(slot), 0 if lengths is None else int(lengths[slot]))
        if offsets is not None and rows.occurrences is not None:
            content.occurrences = rows.occurrences[offsets[slot] : offsets[slot + 1]].tobytes()
        return content

    return content_at
