"""Adds, replaces, updates and deletes documents."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from reprlib import repr as brief
from typing import TYPE_CHECKING, Any, Self

from asc_contract.commit import Commit
from asc_contract.errors import DocumentNotFoundError, InputError, StorageError
from asc_contract.filter import Filter
from asc_contract.values import Id
from asc_contract.writes import Update, checked_deletion, checked_update
from asc_core.caching import cached_property
from asc_core.encoder import Encoder
from asc_core.filtering.evaluation import FilterEvaluator
from asc_core.indexing.preparing import Preparer, synonyms_for
from asc_core.reading.corpus import Corpus
from asc_core.reading.options import ReadOptions
from asc_core.reading.records import Record
from asc_core.reading.source import log
from asc_core.reading.synonyms import SynonymSource
from asc_core.storage.folder import Folder
from asc_core.storage.locate import place_at
from asc_core.storage.manifest import Manifest
from asc_core.storage.place import GRACE_SECONDS, Place, checked_grace
from asc_core.storage.publishing import Stage, staging
from asc_core.storage.scratch import remove_abandoned
from asc_core.storage.shard import OpenFiles
from asc_core.updating.additions import Additions
from asc_core.updating.contents import DraftContents
from asc_core.updating.generation import NextGeneration
from asc_core.updating.intake import Intake
from asc_core.updating.merging import MergePolicy, due_to_merge
from asc_core.updating.patching import patched_record

if TYPE_CHECKING:
    from asc_core.storage.store_stage import StoreStage


class BaseWriter:
    """The steps that a `Writer` takes for one caller, and a `SharedWriter` for many."""

    def __init__(
        self,
        place: Place,
        grace: float,
        progress: bool,
        to_merge: MergePolicy,
        known: OpenFiles | None = None,
    ) -> None:
        self._place, self._grace, self._progress = place, checked_grace(grace), progress
        self._next = NextGeneration(place, progress, to_merge, known)
        self._cleanup: ExitStack | None = None
        self._loaded: Manifest | None = None  # the generation that `_next` holds, with no changes
        self._published: Manifest | None = None  # the last commit, until `_next` goes on from it
        self._has_failed = False

    def _lock(self) -> None:
        self._place.current()
        with ExitStack() as stack:
            self._stage = stack.enter_context(_staging(self._place))
            self._load(self._stage.base or self._place.current())
            self._cleanup = stack.pop_all()
        self._next.stage, self._has_failed = self._stage.path, False
        self._additions = Additions(self._stage.path, len(self._next.shards))

    def _load(self, current: Manifest) -> None:
        self._advance()
        if current != self._loaded:
            self._loaded = None
            self._next.restart(current)
            self._loaded = current

    def _advance(self) -> None:
        if published := self._published:
            self._published = self._loaded = None
            self._next.advance(published)
            self._loaded = published

    def _release(self) -> None:
        cleanup, self._cleanup = self._cleanup, None
        if cleanup:
            cleanup.close()

    def _begin(self) -> None:
        """Runs before each step. It goes on from the last commit now, so that one never fails."""
        if not self._cleanup:
            cause = ", as a step failed; its changes were not committed" * self._has_failed
            raise StorageError(f"the writer of {self._place.name} is closed{cause}")
        with self._all_or_close():
            self._stage.check_base()
            self._advance()

    @contextmanager
    def _all_or_close(self) -> Iterator[None]:
        """For a step that must never be committed half done, even after Ctrl-C."""
        try:
            with self._stage.explaining_failures():
                yield
        except BaseException:
            self._has_failed, self._loaded = True, None
            self._release()
            raise

    def _admit(self, spooled: dict[str, int], report: Commit) -> None:
        self._make_way(spooled, report)
        self._additions.admit(spooled)

    def _make_way(self, ids: Iterable[str], report: Commit) -> None:
        """Deletes the documents that new ones with these ids replace."""
        were_there = list(map(self._delete, ids))
        report.added += were_there.count(False)
        report.replaced += were_there.count(True)

    def _delete(self, id_: str) -> bool:
        parts = self._next.parts_for(id_)
        return self._additions.discard(id_) or any(part.delete(id_) for part in parts)

    def _delete_all(self, ids: list[str], filter_: FilterEvaluator | None, report: Commit) -> int:
        unknown = [id_ for id_ in ids if not self._delete(id_)]
        deleted = len(ids) - len(unknown) + (self._next.delete_where(filter_) if filter_ else 0)
        report.unknown_ids += unknown
        report.deleted += deleted
        return deleted

    def _evaluator(self, filter_: Filter) -> FilterEvaluator:
        """Also makes parts of the documents that have been added, so that it can find them."""
        evaluator = FilterEvaluator(filter_)
        self._next.catalogue.check_is_indexed(evaluator)
        with self._all_or_close():
            self._settle_additions()
        return evaluator

    def _is_empty(self) -> bool:
        """An empty index takes any filter, as it does in a search."""
        return not (self._next.last.documents or self._next.documents)

    def _patched(self, update: Update) -> Record:
        """Changes no document."""
        if not (schema := self._next.last.schema).store_fields:
            raise InputError("this index was built without stored fields, so it has no metadata")
        if update.id in self._additions:
            with self._all_or_close():
                self._settle_additions()
        for part in self._next.parts_for(update.id):
            if (rank := part.rank_of(update.id)) is not None:
                return patched_record(part.stored, rank, update, schema)
        raise DocumentNotFoundError(f"cannot update: no document has the id {brief(update.id)}")

    def _store_patched(self, record: Record, report: Commit) -> None:
        self._admit(self._additions.spool([record]), Commit())
        report.updated += 1

    def _settle_additions(self) -> None:
        for shard, records, count in self._additions.drain():
            self._next.add_part(shard, records, count)

    def _publish(
        self, compacting: bool = False, even_if_unchanged: bool = False, others: Sequence[Path] = ()
    ) -> Manifest:
        """Returns the generation that is now current. `others` are folders with adopted parts."""
        if manifest := self._next.write(compacting, even_if_unchanged):
            self._stage.swap(manifest, self._grace, others)
            self._published = manifest
        return manifest or self._next.last


class Writer(BaseWriter):
    """Changes the index in a folder, which it locks until it is closed, or in an object store.

    Changes take effect in the order that they are made, and all at once, at `commit`. Leaving a
    `with` block commits, unless an exception leaves it. A generation that has been replaced is
    deleted by the first commit that comes `grace` seconds later.
    """

    def __init__(
        self, folder: str | os.PathLike[str], *, grace: float = GRACE_SECONDS, progress: bool = True
    ) -> None:
        super().__init__(place_at(folder), grace, progress, due_to_merge)
        self._lock()
        remove_abandoned(self._place)  # which can hold text that is about to be deleted
        self._schema = self._next.last.schema
        self._column_types: dict[str, str] = {}  # in the tables that this commit has read
        self._unchecked_filters: list[FilterEvaluator] = []
        self._report, self._is_compacting = Commit(), False

    def add(self, source: Corpus, **options: Any) -> int:
        """Adds documents, each in place of any that has its id, and returns how many.

        The source and the options that say how to read it are those of `build`. If a record is
        bad or the source fails, none of them is added, and the writer can go on.
        """
        self._begin()
        intake = Intake(DraftContents(self._next, self._additions), options, self._column_types)
        preparer = Preparer(self._schema, self._encoder)
        records = intake.records(source, self._progress)
        with self._stage.explaining_failures(), closing(records):
            spooled = self._additions.spool(preparer.prepare(records))
        with self._all_or_close():
            self._admit(spooled, self._report)
            self._column_types = intake.column_types
            self._next.roots = intake.new_roots or self._next.roots
            self._next.pruned_postings += preparer.pruned_postings
        return len(spooled)

    def delete(
        self, ids: Iterable[Id] | Id = (), *, filter: Mapping[str, Any] | None = None
    ) -> int:
        """Deletes by ids, or else by a filter, and returns how many.

        Documents that are added later in this commit may be the first to have the filter's fields,
        so a misspelt field is reported by `commit`, which then changes nothing.
        """
        self._begin()
        checked, parsed = checked_deletion(ids, filter)
        evaluator = None if parsed is None else self._evaluator(parsed)
        if evaluator and not self._is_empty():
            self._unchecked_filters.append(evaluator)
        with self._all_or_close():
            return self._delete_all(checked, evaluator, self._report)

    def update(self, id: Id, *, metadata: Mapping[str, Any]) -> None:
        """Merges these keys into a document's metadata. A value of None removes its key."""
        self._begin()
        record = self._patched(checked_update(id, metadata))
        with self._all_or_close():
            self._store_patched(record, self._report)

    def set_synonyms(self, source: SynonymSource, *, encoding: str = "utf-8") -> int:
        """Replaces all the synonyms with those of a file, or of a list of its lines.

        Returns how many rules there are. An empty list leaves none.
        """
        self._begin()
        encoding = ReadOptions(encoding=encoding).encoding
        self._next.synonyms = rules = synonyms_for(self._schema, source, encoding)
        return len(rules)

    def compact(self) -> None:
        """Has the next commit cluster each shard anew, as one part with no deleted documents.

        That commit stores an index of an earlier format in the current one, even if it is compact.
        """
        self._begin()
        self._is_compacting = True

    def commit(self) -> Commit:
        """Once it returns, the changes outlast a crash. If it fails, the writer is closed."""
        self._begin()
        with self._all_or_close():
            self._settle_additions()
            while self._unchecked_filters:
                self._next.catalogue.check(self._unchecked_filters.pop(0))
            manifest = self._publish(self._is_compacting)
            with self._place.cleaning_up():
                self._place.sweep(manifest, self._grace)
        self._next.synonyms, self._column_types = None, {}
        report, self._report, self._is_compacting = self._report, Commit(), False
        report.generation, report.documents = manifest.generation, manifest.documents
        return report

    def close(self) -> None:
        """Drops what has not been committed, with a warning."""
        if self._cleanup and (self._report.has_changes or self._next.synonyms is not None):
            log.warning("The writer of %r was closed without a commit.", self._place.name)
        self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if (self._has_failed or (self._cleanup and not self._published)) and not error:
            self.commit()
        self._release()

    @cached_property
    def _encoder(self) -> Encoder | None:
        model = self._schema.document_model
        return Encoder.recorded(model, "document") if model else None


def _staging(place: Place) -> AbstractContextManager["Stage | StoreStage"]:
    if isinstance(place, Folder):
        return staging(Path(place.name), overwrite=True)
    from asc_core.storage.store import Store  # only a store needs obstore, which is slow to import
    from asc_core.storage.store_stage import staging_for_store

    assert isinstance(place, Store)
    return staging_for_store(place)
