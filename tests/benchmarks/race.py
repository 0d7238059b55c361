"""Time several engines against each other, in turns, so that all see the same machine noise."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import numpy as np

from corpus import BenchmarkQuery, Corpus
from engines import OURS
from engines.base import Setting, describe
from indexes import Index
from processes import ONE_THREAD, CouldNotRunError, Launcher, Worker
from scan import Truth

log = logging.getLogger(__name__)

# A turn's first pass finds the CPU caches filled by another engine, unless the previous setting ran
# in the same process. With a second pass, no setting gains from its position in the order.
PASSES = 2


@dataclass
class Entry:
    """An engine at one setting, and what a race found out about it."""

    index: Index
    setting: Setting
    error: str | None = None
    recall: float = 0.0
    segments_scored: float | None = None
    peak_bytes: int = 0
    passes: list[list[float]] = field(default_factory=list)  # µs, by pass and query

    @property
    def latencies(self) -> np.ndarray:
        """Each query's fastest pass. Noise only ever adds time, so the least is the truest."""
        return np.min(self.passes, axis=0)

    @property
    def label(self) -> str:
        setting = self.setting
        return describe(setting.index | setting.search | setting.environment) or "default"


@dataclass(frozen=True)
class Race:
    """A set of queries at one k."""

    launcher: Launcher
    corpus: Corpus
    queries: list[BenchmarkQuery]
    truth: Truth
    k: int

    def run(self, entries: list[Entry], rounds: int, passes: int = PASSES, stride: int = 1) -> None:
        """Measure the entries on every `stride`-th query, with `passes` passes in each turn."""
        with ExitStack() as stack:
            workers: dict[tuple[object, ...], Worker] = {}
            running: list[tuple[Entry, Worker]] = []
            for entry in entries:
                with _recording_failure(entry):
                    key = entry.index.folder, *entry.setting.environment.items()
                    if key not in workers:
                        workers[key] = self._start(entry, stride, stack)
                    self._check(entry, workers[key], stride)
                    running.append((entry, workers[key]))
            for _ in range(rounds):
                for entry, worker in running:
                    if not entry.error:
                        with _recording_failure(entry):
                            self._take_turn(entry, worker, passes)

    def _start(self, entry: Entry, stride: int, stack: ExitStack) -> Worker:
        index, environment = entry.index, ONE_THREAD | entry.setting.environment
        worker = stack.enter_context(self.launcher.start(index.engine, environment))
        worker.call("open", str(index.data), self.corpus.kind, index.options)
        worker.call("load", self.queries[::stride])
        return worker

    def _check(self, entry: Entry, worker: Worker, stride: int) -> None:
        answers = worker.call("answer", entry.setting, self.k)
        recalls = [
            self.truth.recall(number * stride, self._rows(entry.index, hits), self.k)
            for number, hits in enumerate(answers)
        ]
        entry.recall = float(np.mean(recalls))
        entry.segments_scored = worker.call("segments_scored", entry.setting, self.k)

    def _take_turn(self, entry: Entry, worker: Worker, passes: int) -> None:
        entry.passes += [worker.call("time", entry.setting, self.k) for _ in range(passes)]
        entry.peak_bytes = worker.call("peak_bytes")

    def _rows(self, index: Index, hits: list) -> list[int]:
        if index.engine == OURS:
            return [self.corpus.row_of[id_] for id_ in hits]
        numbers = np.array(hits, int)  # some peers pad a short list with numbers out of range
        return index.order[numbers[(numbers >= 0) & (numbers < len(index.order))]].tolist()


@contextmanager
def _recording_failure(entry: Entry) -> Iterator[None]:
    try:
        yield
    except CouldNotRunError as error:
        entry.error = str(error)
        log.warning("%s %s could not run: %s", entry.index.engine, entry.label, error)
