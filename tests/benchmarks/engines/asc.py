"""ASC, through its public client: raw queries in, string ids out, all of it timed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import asc_core
from asc_client import Client
from corpus import BenchmarkQuery, Corpus, Kind
from engines.base import Call, Engine, Setting


class Adapter(Engine):
    @staticmethod
    def settings(kind: Kind, k: int) -> Iterator[Setting]:
        yield Setting()
        yield Setting(batch=True)
        for mu in (0.95, 0.9, 0.8, 0.7):
            yield Setting(search={"mu": mu}, safe=False)
        paths = asc_core.simd_paths()[::-1]  # slowest first
        for path in paths[: paths.index(asc_core.simd_path())]:
            yield Setting(environment={"ASC_SIMD": path})

    @staticmethod
    def build(corpus: Corpus, folder: Path, **index: Any) -> None:
        asc_core.build(corpus.source, folder, store_fields=False, overwrite=True, **index)

    def __init__(self, folder: Path, kind: Kind, **index: Any) -> None:
        self.client = Client.open(folder)

    def bind(self, query: BenchmarkQuery, k: int, mu: float = 1.0, algorithm: str = "asc") -> Call:
        search, raw = self.client.search, query.raw
        return lambda: search(raw, k=k, mu=mu, algorithm=algorithm).ids

    def hits(self, answer: list[str]) -> list[str]:
        return answer

    def bind_batch(self, queries: list[BenchmarkQuery], k: int) -> Call:
        raw = [query.raw for query in queries]
        return lambda: [result.ids for result in self.client.search_batch(raw, k=k)]

    def batch_hits(self, answer: list[list[str]], queries: int) -> list[list[str]]:
        return answer

    def segments_scored(self, query: BenchmarkQuery, k: int, **search: Any) -> int:
        return self.client.search(query.raw, k=k, **search).stats.segments_scored
