"""The generation that a writer is making."""

from collections.abc import Iterable
from itertools import chain
from weakref import WeakValueDictionary

import numpy as np
from msgspec.structs import replace

from asc_core.filtering.catalogue import read_catalogue
from asc_core.filtering.evaluation import FilterEvaluator
from asc_core.indexing.part import PartBuilder
from asc_core.progress import SHARE_DONE, progress_bar
from asc_core.reading.records import Record
from asc_core.reading.synonyms import Rule
from asc_core.storage.container import FORMAT_VERSION, write_arrays
from asc_core.storage.folder import Folder
from asc_core.storage.manifest import Manifest, PartEntry, ShardEntry, shard_stem
from asc_core.storage.part import StoredPart
from asc_core.storage.publishing import Stage
from asc_core.storage.shard import OpenParts, StoredShard, write_deletions, write_frequencies
from asc_core.storage.synonyms import load_synonyms, write_synonyms
from asc_core.updating.draft import DraftPart, draft_of
from asc_core.updating.merging import count_to_merge, live_records
from asc_core.updating.statistics import FrequencyChanges


class NextGeneration:
    """The last generation plus the changes so far. New files are written in `stage`."""

    def __init__(self, stage: Stage, base: Manifest, progress: bool) -> None:
        self._folder, self._stage, self._progress = stage.folder, stage.path, progress
        self._open: OpenParts = WeakValueDictionary()
        self.restart(base)

    def restart(self, last: Manifest) -> None:
        self.last, self.pruned_postings, self.roots = last, last.pruned_postings, last.origin.roots
        numbers = range(len(last.shards))
        self.shards = [draft_of(StoredShard(self._folder, last, n, self._open)) for n in numbers]
        self.catalogue = read_catalogue(self._folder, last)
        self.synonyms: list[Rule] | None = None  # those that replace the last generation's

    def add_part(self, shard: int, records: Iterable[Record], count: int) -> None:
        self.shards[shard].append(part := self._build(shard, records, count))
        if part.stored.attributes:
            self.catalogue.add(part.stored.attributes.fields())

    def delete_where(self, filter_: FilterEvaluator) -> int:
        return sum(part.delete_where(filter_) for part in chain(*self.shards))

    def write(self, compacting: bool) -> Manifest | None:
        """Writes the files and returns the manifest, or None if nothing has changed."""
        schema = self.last.schema
        is_changed = any(not np.array_equal(p.live, p.committed) for p in chain(*self.shards))
        synonyms = self.last.synonyms_file
        if self.synonyms is not None and self.synonyms != load_synonyms(self._folder, synonyms):
            is_changed, synonyms = True, write_synonyms(self._stage, self.synonyms)
        is_compact = self.last.version == FORMAT_VERSION and all(map(_is_compact, self.shards))
        if not (is_changed or (compacting and not is_compact)):
            return None
        changes = FrequencyChanges(self.shards) if schema.bm25 else None
        shards = range(len(self.shards))
        entries = [self._entry(n, self._merged(n, compacting), changes) for n in shards]
        catalogue_files = self.catalogue.write(self._stage)
        content = Manifest.of(
            schema, entries, catalogue_files, synonyms, self.pruned_postings, self.roots
        )
        return content.after(self.last, self._folder.identity())

    def _merged(self, shard: int, compacting: bool) -> list[DraftPart]:
        """A shard whose documents are all gone keeps one empty part."""
        parts = sorted((p for p in self.shards[shard] if p.live.any()), key=lambda p: -p.documents)
        count = count_to_merge([part.documents for part in parts])
        if compacting and not _is_compact(parts):
            count = len(parts)
        if parts and not count:
            return parts
        kept, merged = parts[: len(parts) - count], parts[len(parts) - count :]
        records = chain(*(live_records(part, self.last.schema) for part in merged))
        kept.append(self._build(shard, records, sum(part.documents for part in merged)))
        return sorted(kept, key=lambda part: -part.documents)

    def _entry(
        self, shard: int, parts: list[DraftPart], changes: FrequencyChanges | None
    ) -> ShardEntry:
        deleted = [part.stored.occupied ^ part.stored.bitmap(part.live) for part in parts]
        frequencies = changes and [changes.frequencies(shard, part) for part in parts]
        return ShardEntry(
            [self._in_current_format(shard, part.stored) for part in parts],
            sum(part.documents for part in parts),
            tuple(map(sum, zip(*(part.tokens for part in parts), strict=True))),
            write_deletions(self._stage, shard, deleted),
            write_frequencies(self._stage, shard, frequencies) if frequencies else None,
        )

    def _in_current_format(self, shard: int, part: StoredPart) -> PartEntry:
        """Stores what opening the part has migrated, so that no later opening has to."""
        files = {
            f"{kind}_file": write_arrays(self._stage, shard_stem(shard), kind, arrays)
            for kind, arrays in part.migrated.items()
        }
        return replace(part.entry, **files)

    def _build(self, shard: int, records: Iterable[Record], count: int) -> DraftPart:
        schema, options = self.last.schema, {"total": count, "bar_format": SHARE_DONE, "delay": 1}
        with progress_bar(f"indexing shard {shard}", self._progress, **options) as bar:
            builder = PartBuilder(schema, self._stage, shard_stem(shard), bar.update)
            entry = builder.build(map(Record.encode, records))
        self._open[entry] = stored = StoredPart(Folder(self._stage), entry, schema)
        return DraftPart.new(stored)


def _is_compact(parts: list[DraftPart]) -> bool:
    return len(parts) == 1 and parts[0].documents == parts[0].stored.entry.documents
