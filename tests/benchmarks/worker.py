"""The process that holds one engine. It answers the driver's calls, and sleeps in between."""

import os
import resource
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import usage
from calls import serve
from corpus import BenchmarkQuery, Corpus, Kind
from engines import ENGINES
from engines.base import Call, Engine, Options, Setting

BATCH = 250  # large enough to spread a call's overhead, small enough to fit between bursts of noise


class Service:
    """The driver's calls. Replies are plain Python, as its NumPy version may differ from ours."""

    engine: Engine
    queries: list[BenchmarkQuery]

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def adapter(self) -> type[Engine]:
        return import_module(f"engines.{self.name}").Adapter

    def settings(self, kind: Kind, k: int) -> list[Setting]:
        return list(self.adapter.settings(kind, k))

    def build(self, corpus: str, folder: str, index: Options) -> dict[str, Any]:
        build, documents = self.adapter.build, Corpus(Path(corpus))
        before = os.times()
        build(documents, Path(folder), **index)
        after = os.times()
        return {
            "version": self.adapter.version(ENGINES[self.name].package),
            "build_seconds": after.elapsed - before.elapsed,
            "build_cpu_seconds": sum(after[:4]) - sum(before[:4]),
            "build_peak_bytes": _build_peak_bytes(),
        }

    def open(self, folder: str, kind: Kind, index: Options) -> None:
        self.engine = self.adapter(Path(folder), kind, **index)

    def load(self, queries: list[BenchmarkQuery]) -> None:
        self.queries = queries

    def answer(self, setting: Setting, k: int) -> list[list[int | str]]:
        """Each query's hits. This pass is untimed, and so it also warms the engine up."""
        if not setting.batch:
            return [list(self.engine.hits(call())) for call, _ in self._bind(setting, k)]
        batches = (self.engine.batch_hits(call(), size) for call, size in self._bind(setting, k))
        return [list(hits) for batch in batches for hits in batch]

    def segments_scored(self, setting: Setting, k: int) -> float | None:
        counts = [self.engine.segments_scored(query, k, **setting.search) for query in self.queries]
        return None if None in counts else sum(counts) / len(counts)

    def time(self, setting: Setting, k: int) -> list[float]:
        """Each query's microseconds. The queries of a batch share its time equally."""
        calls, sizes = zip(*self._bind(setting, k), strict=True)
        times = zip(self.engine.time(list(calls)), sizes, strict=True)
        return [elapsed / size / 1000 for elapsed, size in times for _ in range(size)]

    def peak_bytes(self) -> int:
        return self.engine.peak_bytes()

    def _bind(self, setting: Setting, k: int) -> list[tuple[Call, int]]:
        """The calls that run every query once, each with the number of queries it covers."""
        if not setting.batch:
            return [(self.engine.bind(query, k, **setting.search), 1) for query in self.queries]
        batches = [self.queries[i : i + BATCH] for i in range(0, len(self.queries), BATCH)]
        return [(self.engine.bind_batch(b, k, **setting.search), len(b)) for b in batches]


def _build_peak_bytes() -> int:
    """The largest resident set of this process, or of any one child that has ended."""
    # Our own `ru_maxrss` would not do: it starts from the driver's.
    children = 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return max(usage.peak_bytes(os.getpid()), children)


if __name__ == "__main__":
    serve(Service(sys.argv[1]), int(sys.argv[2]))
