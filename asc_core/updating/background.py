"""Merges that are too long for a commit to wait for. Each runs in a worker process."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import accumulate, chain
from pathlib import Path
from threading import Thread, Timer
from time import monotonic

import numpy as np
from numpy.typing import NDArray

from asc_core.reading.source import log
from asc_core.schema import Schema
from asc_core.storage.folder import Folder
from asc_core.storage.locate import place_at
from asc_core.storage.manifest import PartEntry
from asc_core.storage.part import Marks, StoredPart
from asc_core.storage.place import Place
from asc_core.storage.scratch import Scratch
from asc_core.updating.draft import DraftPart
from asc_core.updating.generation import NextGeneration
from asc_core.updating.merging import SMALL_PART, build_part, due_to_merge, live_records
from asc_core.updating.statistics import look_up
from asc_core.workers import Worker, can_start_workers

# Parts up to this size are merged by the commit itself, which takes some tens of milliseconds.
TINY_PART_BYTES = 96 << 10
# Merging them in twos would double the time of a small commit.
TINY_GROWTH = 4
# With more parts than this in a shard, writes have outrun the merges, and commits help with them.
MOST_PARTS = 64
WORKER_IDLE_SECONDS = 10.0
RETRY_SECONDS = 30.0

Sources = list[tuple[PartEntry, Marks]]  # each part, with the documents that were live at the start
TermNumbers = NDArray[np.int64]  # for each term of the merged part, its number in a source, or -1


class Merge:
    def __init__(self, place: Place, schema: Schema, shard: int, parts: list[DraftPart]) -> None:
        self.place, self.schema, self.shard, self.scratch = place, schema, shard, Scratch(place)
        self.sources = [(part.stored.entry, part.live.copy()) for part in parts]
        self.outcome: tuple[StoredPart, list[TermNumbers]] | None = None

    def install(self, generation: NextGeneration) -> None:
        """Replaces the sources, before any of the commit's changes.

        Documents that have been deleted since the merge began are deleted in its part too. So are
        those of a source that has gone, as any that are still live are in another part by now.
        """
        assert self.outcome
        stored, term_numbers = self.outcome
        parts, merged = generation.shards[self.shard], DraftPart(stored)
        by_entry = {part.stored.entry: part for part in parts}
        frequencies = np.zeros(stored.entry.terms, np.uint32)
        is_known, replaced = np.zeros(stored.entry.terms, bool), []
        for (entry, was_live), numbers in zip(self.sources, term_numbers, strict=True):
            # The same documents, added again, make a part with the same entry.
            if (source := by_entry.get(entry)) and not (source.live > was_live).any():
                replaced.append(source)
                if source.frequencies is not None:
                    frequencies[numbers >= 0] = source.frequencies[numbers[numbers >= 0]]
                    is_known |= numbers >= 0
        if len(replaced) == len(self.sources):
            was_live_in = (was_live for _, was_live in self.sources)
            dead = [p.ids(was > p.live) for p, was in zip(replaced, was_live_in, strict=True)]
        else:
            surviving = set(chain(*(part.ids(part.live) for part in replaced)))
            dead = [(id_ for id_ in merged.ids(merged.live) if id_ not in surviving)]
        for id_ in chain(*dead):
            merged.delete(id_)
        merged.note_committed()
        if self.schema.bm25:
            names = stored.walker.names((unknown := np.flatnonzero(~is_known)).tolist())
            frequencies[unknown] = look_up(names, chain(*generation.shards))
            merged.frequencies = frequencies
        parts[:] = [part for part in parts if part not in replaced]
        generation.adopt(self.shard, merged)


class Lane:
    """Runs one merge at a time."""

    def __init__(self, on_finished: Callable[[], object]) -> None:
        self.merge: Merge | None = None
        self._on_finished, self._paused_until = on_finished, 0.0
        self._thread: Thread | None = None
        self._idle: list[Worker] = []  # starting one costs more than a short merge does
        self._busy: Worker | None = None

    def is_free(self) -> bool:
        return not self.merge and monotonic() >= self._paused_until

    def start(self, merge: Merge) -> None:
        self.merge, self._thread = merge, Thread(target=self._run, args=[merge], daemon=True)
        self._thread.start()

    def wait(self) -> None:
        if self._thread:
            self._thread.join()

    def clear(self) -> None:
        """Forgets its merge, and ends that if it is still running."""
        merge, self.merge = self.merge, None
        while self._thread and self._thread.is_alive():
            if worker := self._busy:
                worker.kill()
            self._thread.join(0.05)
        if merge:
            merge.scratch.remove()

    def stop_idle_worker(self) -> None:
        with suppress(IndexError):
            self._idle.pop().stop()

    def _run(self, merge: Merge) -> None:
        try:
            entry, term_numbers = self._in_worker(merge)
            merge.scratch.send_ahead(entry)
            stored = StoredPart(Folder(merge.scratch.path), entry, merge.schema)
            _ = stored.walker, stored.slots_by_rank  # computed here, and not in the commit
        except Exception as error:  # the parts stay as they are, which is slower but right
            if self.merge is merge:
                log.warning("A merge in shard %d failed: %s", merge.shard, error)
                self._paused_until, self.merge = monotonic() + RETRY_SECONDS, None
                merge.scratch.remove()
            return
        merge.outcome = stored, term_numbers
        self._on_finished()

    def _in_worker(self, merge: Merge) -> tuple[PartEntry, list[TermNumbers]]:
        place = str(merge.place.path) if isinstance(merge.place, Folder) else merge.place.name
        task = place, merge.schema, merge.shard, merge.sources, merge.scratch.path
        if not can_start_workers():
            return _merge(task)
        try:
            worker = self._idle.pop()
        except IndexError:
            worker = Worker()
        try:
            self._busy = worker
            worker.ask(_make_job, task)
            outcome: tuple[PartEntry, list[TermNumbers]] = worker.answer()
        except BaseException:
            worker.stop()
            raise
        finally:
            self._busy = None
        self._idle.append(worker)
        timer = Timer(WORKER_IDLE_SECONDS, self._stop_if_unused, [self._thread])
        timer.daemon = True
        timer.start()
        return outcome

    def _stop_if_unused(self, last_user: Thread) -> None:
        if self._thread is last_user:
            self.stop_idle_worker()


class BackgroundMerges:
    """Two lanes, so that small parts do not pile up during a merge that takes minutes."""

    def __init__(self, place: Place, on_finished: Callable[[], object]) -> None:
        self._place = place
        self._lanes = self._short, self._long = Lane(on_finished), Lane(on_finished)

    def finished(self) -> list[Merge]:
        return [merge for merge in self._merges() if merge.outcome]

    def in_commit(self, parts: list[DraftPart]) -> list[DraftPart]:
        """The parts that a commit merges itself."""
        if len(parts) > MOST_PARTS:
            return due_to_merge(_smallest(self._unclaimed(parts)))
        return due_to_merge(list(filter(_is_tiny, parts)), TINY_GROWTH)

    def start_due(self, generation: NextGeneration) -> None:
        by_need = sorted(enumerate(generation.shards), key=lambda each: -len(each[1]))
        for lane in filter(Lane.is_free, self._lanes):
            for shard, parts in by_need:
                free = self._unclaimed([part for part in parts if not _is_tiny(part)])
                due = due_to_merge(_smallest(free) if lane is self._short else free)
                if due and (lane is self._short or len(_smallest(due)) < len(due)):
                    lane.start(Merge(self._place, generation.last.schema, shard, due))
                    break

    def forget(self, merges: list[Merge]) -> None:
        for lane in self._lanes:
            if lane.merge in merges:
                lane.clear()

    def wait(self) -> bool:
        """Waits for the merges under way, and returns whether any is to be committed."""
        for lane in self._lanes:
            lane.wait()
        return bool(self.finished())

    def close(self) -> None:
        for lane in self._lanes:
            lane.clear()
            lane.stop_idle_worker()

    def _merges(self) -> Iterator[Merge]:
        return filter(None, [lane.merge for lane in self._lanes])

    def _unclaimed(self, parts: list[DraftPart]) -> list[DraftPart]:
        claimed = {entry for merge in self._merges() for entry, _ in merge.sources}
        return [part for part in parts if part.stored.entry not in claimed]


def _is_tiny(part: DraftPart) -> bool:
    return sum(file.size for file in part.stored.entry.files.values() if file) <= TINY_PART_BYTES


def _smallest(parts: list[DraftPart]) -> list[DraftPart]:
    """The last parts, as many as hold SMALL_PART documents between them."""
    totals = accumulate(part.documents for part in reversed(parts))
    return parts[len(parts) - sum(total <= SMALL_PART for total in totals) :]


def _merge(task: tuple[str, Schema, int, Sources, Path]) -> tuple[PartEntry, list[TermNumbers]]:
    name, schema, shard, sources, folder = task
    place = place_at(name)
    parts = [(StoredPart(place, entry, schema), live) for entry, live in sources]
    records = chain(*(live_records(part, live, schema) for part, live in parts))
    merged = build_part(schema, folder, shard, records, 0)
    names = merged.walker.names() if schema.bm25 else []
    return merged.entry, [part.walker.numbers(names) for part, _ in parts]


def _make_job() -> Callable[..., object]:
    return _merge
