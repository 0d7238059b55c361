"""Chooses the thread that runs PyTorch, so that a forked child can run it too.

Two things would hang the child. Its main thread would wait for the parent's OpenMP workers, which a
fork does not copy. And a thread that has run a model locks MKL's allocator as it exits, even after
`join` has returned, so a fork at that moment would leave the allocator locked for ever.
"""

import os
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache, partial
from queue import SimpleQueue
from threading import Thread, current_thread, main_thread
from typing import TypeVar

T = TypeVar("T")

_IMPORTED_IN = os.getpid()


class _ModelThread(Thread):
    """Runs jobs in turn and never exits, so it never takes MKL's lock on the way out."""

    def __init__(self, task: str) -> None:
        super().__init__(name=f"asc-{task}-model", daemon=True)
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.start()

    def run(self) -> None:
        while True:
            self._jobs.get()()

    def call(self, work: Callable[[], T]) -> T:
        outcome: Future[T] = Future()
        self._jobs.put(partial(_settle, outcome, work))
        return outcome.result()


def run_torch(task: str, work: Callable[[], T], imported_in: int = _IMPORTED_IN) -> T:
    """Runs `work` on a safe thread. `imported_in` is the pid that imported the caller's module.

    Each task has a thread of its own, so that a query does not wait for a batch of documents.
    """
    thread, process = current_thread(), os.getpid()
    is_forked = process != imported_in or process != _IMPORTED_IN
    if isinstance(thread, _ModelThread) or (thread is main_thread() and not is_forked):
        return work()
    return _thread_for(task, process).call(work)


@cache
def _thread_for(task: str, _process: int) -> _ModelThread:
    return _ModelThread(task)


def _settle(outcome: Future[T], work: Callable[[], T]) -> None:
    try:
        outcome.set_result(work())
    except BaseException as error:
        outcome.set_exception(error)
