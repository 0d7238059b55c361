"""Joins the writes that arrive during one commit into the next."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from threading import Condition, Lock, Thread
from time import monotonic, sleep
from typing import Any

from asc_contract.commit import Commit
from asc_contract.errors import AscError, LockedError, OvertakenError, StorageError
from asc_contract.schema import Model
from asc_contract.writes import Write
from asc_core.encoder import Encoder
from asc_core.reading.source import log
from asc_core.storage.locate import place_at
from asc_core.storage.place import GRACE_SECONDS
from asc_core.storage.scratch import remove_abandoned
from asc_core.storage.shard import OpenFiles
from asc_core.updating.background import BackgroundMerges
from asc_core.updating.change import Change
from asc_core.updating.shared_writer import SharedWriter

Waiting = tuple[Change, Future[Commit]]

# How long a commit keeps trying while another writer has the lock, or keeps overtaking it.
PATIENCE_SECONDS = 5.0
PAUSE_SECONDS = 0.002
IDLE_SECONDS = 2.0  # between an idle service's looks for expired files, and for a rebuild


class Committer:
    """Any thread may `begin` a change and `submit` it. One thread commits.

    A service `stays`: it holds the folder's lock until it is closed, and commits merges as they
    finish. Otherwise the lock is held only during a commit, so that other processes can write too.
    """

    def __init__(
        self,
        place: str | os.PathLike[str],
        *,
        stays: bool = False,
        grace: float = GRACE_SECONDS,
        known: OpenFiles | None = None,
    ) -> None:
        """`known` has the parts that a reader in this process holds open."""
        self.place, self._stays = place_at(place), stays
        self.on_commit: Callable[[int, float], object] | None = None  # gets writes and seconds
        self._merges = BackgroundMerges(self.place, self._wake)
        self._writer, self._writing = SharedWriter(self.place, grace, self._merges, known), Lock()
        self._encoders: dict[Model, Encoder] = {}
        self._encoding, self._news = Lock(), Condition()
        self._waiting: list[Waiting] = []
        self._thread: Thread | None = None
        self._is_closed = False
        self.latest = self.place.current()  # the last generation that this process has seen
        remove_abandoned(self.place)
        if stays:
            self._writer.lock()
            self._writer.tidy_up()
            self._encoder()
            self._start()

    def begin(self, write: Write) -> Change:
        """A committer that `stays` reads no file for it."""
        if not self._stays:
            self.latest = self.place.current()
        return Change(write, self.place, self.latest, self._encoder(), self._encoding)

    def submit(self, change: Change) -> Future[Commit]:
        """Takes a change that is finished. The future can be cancelled until its commit starts."""
        future: Future[Commit] = Future()
        future.add_done_callback(lambda _: change.close())
        change.is_submitted = True
        with self._news:
            if self._is_closed:
                future.set_exception(AscError(f"the writer of {self.place.name} is closed"))
                return future
            self._waiting.append((change, future))
            self._news.notify()
            self._start()
        return future

    def ask(self, question: str, arguments: Sequence[str]) -> Any:
        """Calls a method of `Contents` on the latest generation, between two commits."""
        with self._writing:
            return getattr(self._writer.contents(), question)(*arguments)

    def close(self) -> None:
        """Commits the changes that wait. Unless it `stays`, it waits for its merges too."""
        with self._news:
            self._is_closed, thread = True, self._thread
            self._news.notify()
        try:
            if thread:
                thread.join()
            while not self._stays and self._merges.wait() and self._commit([]):
                pass
        finally:
            self._merges.close()
            self._writer.unlock()

    def _encoder(self) -> Encoder | None:
        if (model := self.latest.schema.document_model) and model not in self._encoders:
            with self._encoding:
                if model not in self._encoders:
                    self._encoders = {model: Encoder.recorded(model, "document")}
        return self._encoders[model] if model else None

    def _start(self) -> None:
        if not self._thread:
            self._thread = Thread(target=self._run, name="asc-committer", daemon=True)
            self._thread.start()

    def _wake(self) -> None:
        with self._news:
            self._news.notify()

    def _run(self) -> None:
        has_failed = False
        while True:
            with self._news:
                has_merges = bool(self._stays and not has_failed and self._merges.finished())
                if not (self._waiting or has_merges):
                    if self._is_closed or not self._stays:
                        self._thread = None
                        return
                    has_failed = False
                    if self._news.wait(IDLE_SECONDS):
                        continue
                waiting, self._waiting = self._waiting, []
            group = [each for each in waiting if each[1].set_running_or_notify_cancel()]
            if group or has_merges:
                has_failed = not self._commit(group)
            else:
                with self._writing:
                    self._writer.sweep_if_due()
                self._look_around()

    def _look_around(self) -> None:
        """A store has no lock, and `mv` ignores a folder's. Once the index has been replaced, all
        writes could be refused for not fitting `latest`, before a commit could update it."""
        with suppress(StorageError):
            self.latest = self.place.current()
        remove_abandoned(self.place)

    def _commit(self, group: list[Waiting]) -> bool:
        """Answers every caller, and returns whether the commit succeeded."""
        start, changes = monotonic(), [change for change, _ in group]
        try:
            with self._writing:
                outcomes = self._commit_patiently(changes, start + PATIENCE_SECONDS)
                self.latest = self._writer.last
                if not self._stays:  # a caller may open a Writer as soon as it has its answer
                    self._tidy_up()
                    self._writer.unlock()
        except Exception as error:
            if len(group) > 1 and not isinstance(error, StorageError | OSError):
                # A few faults of a record show only as its part is built. This finds whose it is.
                return all([self._commit([each]) for each in group])  # noqa: C419
            if not group:
                log.warning("A merge could not be committed: %s", error)
            _answer(group, [_explained(error, self.place.name)] * len(group))
            self._take_lock_back()
            return False
        _answer(group, outcomes)
        if self.on_commit:
            self.on_commit(len(group), monotonic() - start)
        if self._stays:
            with self._writing:
                self._tidy_up()
        return True

    def _commit_patiently(self, changes: list[Change], deadline: float) -> list[Any]:
        while True:
            try:
                return self._writer.commit(changes)
            except (LockedError, OvertakenError):
                if monotonic() > deadline:
                    raise
                sleep(PAUSE_SECONDS)

    def _tidy_up(self) -> None:
        try:
            self._writer.tidy_up()
        except Exception as error:  # the commit stands, and the next one reads the index anew
            log.warning("The writer could not tidy up after a commit: %s", error)

    def _take_lock_back(self) -> None:
        with self._writing, suppress(StorageError, OSError):
            if self._stays:
                self._writer.lock()


def _answer(group: list[Waiting], outcomes: list[Any]) -> None:
    for (_, future), outcome in zip(group, outcomes, strict=True):
        if isinstance(outcome, Exception):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)


def _explained(error: Exception, place: str) -> Exception:
    if isinstance(error, OSError) and not isinstance(error, AscError):
        return StorageError(f"cannot write to {place}: {error}")
    return error
