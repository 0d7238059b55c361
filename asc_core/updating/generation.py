"""The generation that a writer is making."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from weakref import WeakValueDictionary

from msgspec.structs import replace

from asc_contract.errors import InputError
from asc_contract.limits import MAX_DOCUMENTS
from asc_core.filtering.catalogue import read_catalogue
from asc_core.filtering.evaluation import FilterEvaluator
from asc_core.indexing.partition import shard_of
from asc_core.reading.records import Record
from asc_core.reading.synonyms import Rule
from asc_core.storage.container import FORMAT_VERSION, write_arrays
from asc_core.storage.frequencies import store_frequencies
from asc_core.storage.manifest import Manifest, PartEntry, ShardEntry, shard_stem
from asc_core.storage.part import StoredPart
from asc_core.storage.place import Place
from asc_core.storage.shard import OpenFiles, StoredShard, write_deletions
from asc_core.storage.synonyms import load_synonyms, write_synonyms
from asc_core.updating.draft import DraftPart, draft_of
from asc_core.updating.merging import MergePolicy, build_part, live_records
from asc_core.updating.statistics import update_frequencies


class NextGeneration:
    """The last generation plus the changes so far."""

    stage: Path  # where new files are written

    def __init__(
        self, place: Place, progress: bool, to_merge: MergePolicy, known: OpenFiles | None
    ) -> None:
        self._place, self._progress, self._to_merge = place, progress, to_merge
        self._open: OpenFiles = WeakValueDictionary() if known is None else known

    def restart(self, last: Manifest) -> None:
        """Drops all changes."""
        stored = [StoredShard(self._place, last, n, self._open) for n in range(len(last.shards))]
        self.shards = list(map(draft_of, stored))
        self._frequencies = [shard.stored_frequencies for shard in stored]
        self.catalogue = read_catalogue(self._place, last)
        self._follow(last)

    def advance(self, published: Manifest) -> None:
        """Goes on from the generation that `write` has made, without reading it back."""
        if self.last.version != FORMAT_VERSION:  # its parts have other files now
            self.restart(published)
        for part in chain(*self.shards):
            part.note_committed()
        self._follow(published)

    @property
    def documents(self) -> int:
        return sum(part.documents for part in chain(*self.shards))

    def parts_for(self, id_: str) -> list[DraftPart]:
        return self.shards[shard_of(id_, len(self.shards))]

    def add_part(self, shard: int, records: Iterable[Record], count: int) -> None:
        self.adopt(shard, self._build(shard, records, count))

    def adopt(self, shard: int, part: DraftPart) -> None:
        """Takes a part whose files are in the stage."""
        self.shards[shard].append(part)
        self._open[part.stored.entry] = part.stored
        if part.stored.attributes:
            self.catalogue.add(part.stored.attributes.fields())

    def delete_where(self, filter_: FilterEvaluator) -> int:
        return sum(part.delete_where(filter_) for part in chain(*self.shards))

    def write(self, compacting: bool, even_if_unchanged: bool) -> Manifest | None:
        """Writes the files and returns the manifest, or None if nothing has changed."""
        schema, synonyms = self.last.schema, self.last.synonyms_file
        is_changed = even_if_unchanged or any(part.is_changed for part in chain(*self.shards))
        if self.synonyms is not None and self.synonyms != load_synonyms(self._place, synonyms):
            is_changed, synonyms = True, write_synonyms(self.stage, self.synonyms)
        is_compact = self.last.version == FORMAT_VERSION and all(map(_is_compact, self.shards))
        if not (is_changed or (compacting and not is_compact)):
            return None
        if self.documents > MAX_DOCUMENTS:
            raise InputError(f"an index can hold {MAX_DOCUMENTS:,} documents")
        numbers, unmerged = range(len(self.shards)), self.shards
        self.shards = [self._merged(shard, compacting) for shard in numbers]
        if schema.bm25:
            update_frequencies(unmerged, self.shards)
        entries = [self._entry(shard, compacting) for shard in numbers]
        catalogue_files = self.catalogue.write(self.stage)
        content = Manifest.of(
            schema, entries, catalogue_files, synonyms, self.pruned_postings, self.roots
        )
        content = replace(content, receipts=self.receipts)
        return content.after(self.last, self._place.identity())

    def _follow(self, last: Manifest) -> None:
        self.last, self.pruned_postings, self.roots = last, last.pruned_postings, last.origin.roots
        self.receipts = last.receipts
        self.synonyms: list[Rule] | None = None  # those that replace the last generation's

    def _merged(self, shard: int, compacting: bool) -> list[DraftPart]:
        """A shard whose documents are all gone keeps one empty part."""
        if _is_compact(self.shards[shard]):
            return self.shards[shard]
        parts = sorted((p for p in self.shards[shard] if p.documents), key=lambda p: -p.documents)
        merged = parts if compacting and not _is_compact(parts) else self._to_merge(parts)
        if parts and not merged:
            return parts
        records = chain(*(live_records(p.stored, p.live, self.last.schema) for p in merged))
        kept = [part for part in parts if part not in merged]
        kept.append(self._build(shard, records, sum(part.documents for part in merged)))
        return sorted(kept, key=lambda part: -part.documents)

    def _entry(self, shard: int, compacting: bool) -> ShardEntry:
        parts, frequencies = self.shards[shard], None
        if by_part := [part.frequencies for part in parts if part.frequencies is not None]:
            last = None if compacting else self._frequencies[shard]
            frequencies = store_frequencies(self.stage, shard, by_part, last)
            self._frequencies[shard] = frequencies
        return ShardEntry(
            [self._in_current_format(shard, part.stored) for part in parts],
            sum(part.documents for part in parts),
            tuple(map(sum, zip(*(part.tokens for part in parts), strict=True))),
            write_deletions(self.stage, shard, [part.deleted for part in parts]),
            frequencies.base.file if frequencies else None,
            frequencies.changes_file if frequencies else None,
        )

    def _in_current_format(self, shard: int, part: StoredPart) -> PartEntry:
        """Stores what opening the part has migrated, so that no later opening has to."""
        files = {
            f"{kind}_file": write_arrays(self.stage, shard_stem(shard), kind, arrays)
            for kind, arrays in part.migrated.items()
        }
        return replace(part.entry, **files)

    def _build(self, shard: int, records: Iterable[Record], count: int) -> DraftPart:
        part = build_part(self.last.schema, self.stage, shard, records, count, self._progress)
        self._open[part.entry] = part
        return DraftPart(part)


def _is_compact(parts: list[DraftPart]) -> bool:
    return len(parts) == 1 and parts[0].documents == parts[0].stored.entry.documents
