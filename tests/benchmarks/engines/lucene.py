"""Lucene: block-max MaxScore over one segment, without positions, counting or stored fields.

`Lucene.java` times the searches inside a warm JVM, so the pipe to it costs Lucene nothing. Lucene
rounds document lengths to a byte, so its recall against the scan is under 1.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

import usage
from corpus import BenchmarkQuery, Corpus, Kind
from engines import lucene_process
from engines.base import Call, Engine, Hits, Setting


@dataclass(frozen=True)
class Search:
    """A bound query. Unlike a closure, it can be sent to the JVM with the rest of its pass."""

    searcher: lucene_process.Searcher
    k: int
    terms: str

    def __call__(self) -> list[int]:
        return self.searcher.hits(self.terms, self.k)


class Adapter(Engine):
    @staticmethod
    def settings(kind: Kind, k: int) -> Iterator[Setting]:
        yield Setting()

    @staticmethod
    def build(corpus: Corpus, folder: Path) -> None:
        lucene_process.build(os.environ, folder, "terms", (_spelt(*row) for row in corpus))

    @staticmethod
    def version(package: str | None) -> str:
        return lucene_process.version(os.environ)

    def __init__(self, folder: Path, kind: Kind) -> None:
        self.searcher = lucene_process.Searcher(os.environ, folder, "terms")
        self.is_warm = False

    def bind(self, query: BenchmarkQuery, k: int) -> Call:
        return Search(self.searcher, k, _spelt(query.terms, query.weights))

    def hits(self, answer: list[int]) -> Hits:
        return answer

    def time(self, calls: list[Search]) -> list[int]:
        k, queries = calls[0].k, [call.terms for call in calls]
        if not self.is_warm:
            self.searcher.warm_up(queries, k)
            self.is_warm = True
        return self.searcher.time(queries, k)

    def peak_bytes(self) -> int:
        return usage.peak_bytes(self.searcher.jvm.pid)


def _spelt(terms: ArrayLike, counts: ArrayLike) -> str:
    return " ".join(map(str, np.repeat(terms, np.array(counts, int)).tolist()))
