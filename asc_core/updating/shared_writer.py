"""Commits many callers' changes as one generation. Each is applied whole, or fails alone."""

from contextlib import suppress

from asc_contract.commit import Commit
from asc_contract.errors import (
    CoreError,
    KeyReusedError,
    StorageError,
)
from asc_core.filtering.evaluation import FilterEvaluator
from asc_core.reading.roots import united_roots
from asc_core.storage.manifest import Manifest
from asc_core.storage.place import Place
from asc_core.storage.receipts import Receipt, Receipts
from asc_core.storage.shard import OpenFiles
from asc_core.storage.sweeper import Sweeper
from asc_core.updating.background import BackgroundMerges, Merge
from asc_core.updating.change import Change
from asc_core.updating.contents import DraftContents
from asc_core.updating.draft import DraftPart
from asc_core.updating.writer import BaseWriter

Applied = dict[bytes, tuple[bytes, Commit]]  # by key: the digest of its content, and its report


class SharedWriter(BaseWriter):
    """One thread uses it at a time. It keeps the index open while it does not hold the lock."""

    def __init__(
        self, place: Place, grace: float, merges: BackgroundMerges, known: OpenFiles | None
    ) -> None:
        super().__init__(place, grace, False, merges.in_commit, known)
        self._merges, self._sweeper = merges, Sweeper(place, self._grace)
        self._receipts = Receipts(place, None)
        self._unswept: tuple[Manifest, Manifest] | None = None  # a commit, after its predecessor

    @property
    def last(self) -> Manifest:
        """The generation that it read or made last."""
        return self._published or self._next.last

    def lock(self) -> None:
        if not self._cleanup:
            self._lock()

    def unlock(self) -> None:
        self._release()

    def contents(self) -> DraftContents:
        if self._cleanup:
            self._advance()
        else:
            self._load(self._place.current())
        return DraftContents(self._next, ())

    def commit(self, changes: list[Change]) -> list[Commit | CoreError]:
        """Also commits the merges that have finished. If it raises, the lock is released."""
        self.lock()
        self._begin()
        merges = self._merges.finished()
        try:
            with self._all_or_close():
                return self._commit(changes, merges)
        finally:
            self._merges.forget(merges)

    def tidy_up(self) -> None:
        """What can wait until the callers have their answers."""
        with self._place.cleaning_up():
            self._advance()
            commit, self._unswept = self._unswept, None
            if commit:
                self._sweeper.after_commit(*commit)
            self._merges.start_due(self._next)

    def sweep_if_due(self) -> None:
        """For a writer that is idle, so that deleted text does not wait for the next commit."""
        if self._cleanup and not self._sweeper.is_idle:
            with suppress(StorageError), self._place.cleaning_up():
                self._begin()
                self._sweeper.sweep_fully(self._next.last)

    def _commit(self, changes: list[Change], merges: list[Merge]) -> list[Commit | CoreError]:
        last, applied = self._next.last, Applied()
        if self._receipts.entry != last.receipts:
            self._receipts = Receipts(self._place, last.receipts)
        merges = [m for m in merges if m.schema == last.schema and m.shard < len(last.shards)]
        for merge in merges:
            merge.install(self._next)
        outcomes = [self._outcome(change, applied) for change in changes]
        self._settle_additions()
        reports = [each for each in outcomes if isinstance(each, Commit) and not each.generation]
        # Even if two changes cancel each other out, they need receipts, and so a commit.
        has_changes = bool(merges or applied) or any(report.has_changes for report in reports)
        generation, documents = last.generation + has_changes, self._next.documents
        for report in reports:
            report.generation, report.documents = generation, documents
        if applied:
            receipts = {key: Receipt.of(*each) for key, each in applied.items()}
            self._next.receipts = self._receipts.write(self._stage.path, receipts)
        if has_changes:
            scratches = [*(each.scratch for each in changes), *(each.scratch for each in merges)]
            folders = [scratch.path for scratch in scratches if scratch]
            self._unswept = last, self._publish(even_if_unchanged=True, others=folders)
        return outcomes

    def _outcome(self, change: Change, applied: Applied) -> Commit | CoreError:
        write = change.write
        try:
            if write.key and (earlier := self._earlier_report(change, applied)):
                return earlier
            self._check_fits(change)
            filter_ = self._checked_filter(change)
            patched = write.update and self._patched(write.update)
        except CoreError as refusal:
            if self._has_failed:
                raise
            return refusal
        self._delete_all(write.delete_ids, filter_, report := Commit())
        if patched:
            self._store_patched(patched, report)
        self._add(change, report)
        # Sent again much later, a deletion that found nothing could find newer documents.
        if write.key and (report.has_changes or not write.key_is_temporary):
            applied[change.key] = change.content, report
        return report

    def _earlier_report(self, change: Change, applied: Applied) -> Commit | None:
        if receipt := self._receipts.find(change.key):
            content, report = receipt.content, Commit(*receipt.outcome)
        elif change.key in applied:
            content, report = applied[change.key]
        else:
            return None
        if content != change.content:
            raise KeyReusedError("an earlier write had this idempotency key, and other content")
        return report

    def _check_fits(self, change: Change) -> None:
        then, now = change.base, self._next.last
        if then.schema != now.schema or len(then.shards) != len(now.shards):
            raise StorageError(f"{self._place.name} was rebuilt during this write; send it again")

    def _checked_filter(self, change: Change) -> FilterEvaluator | None:
        """The change's own documents may be the first to have the filter's fields."""
        if change.write.delete_where is None:
            return None
        evaluator = self._evaluator(change.write.delete_where)
        if not self._is_empty():
            tables = filter(None, (part.attributes for part in change.parts.values()))
            self._next.catalogue.with_entries(each.fields() for each in tables).check(evaluator)
        return evaluator

    def _add(self, change: Change, report: Commit) -> None:
        if change.parts:
            self._make_way(change.ids, report)
            for shard, part in change.parts.items():
                self._next.adopt(shard, DraftPart(part))
        elif change.records:
            self._admit(self._additions.spool(change.records), report)
        self._next.pruned_postings += change.pruned_postings
        if change.roots:
            self._next.roots = united_roots(self._next.roots, change.roots)
