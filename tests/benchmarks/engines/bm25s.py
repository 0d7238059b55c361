"""bm25s with its numba backend: precomputed scores, summed term at a time."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import bm25s
import numpy as np

from corpus import K1, B, BenchmarkQuery, Corpus, Kind
from engines.base import Call, Engine, Hits, Setting


class Adapter(Engine):
    @staticmethod
    def settings(kind: Kind, k: int) -> Iterator[Setting]:
        yield Setting()
        yield Setting(batch=True)

    @staticmethod
    def build(corpus: Corpus, folder: Path) -> None:
        documents = [np.repeat(terms, counts.astype(int)).tolist() for terms, counts in corpus]
        vocabulary = {str(term): term for term in range(corpus.width)}
        index = bm25s.BM25(k1=K1, b=B, method="lucene", backend="numba")
        index.index((documents, vocabulary), show_progress=False)
        index.save(folder)

    def __init__(self, folder: Path, kind: Kind) -> None:
        self.index = bm25s.BM25.load(folder)

    def bind(self, query: BenchmarkQuery, k: int) -> Call:
        return self.bind_batch([query], k)

    def hits(self, answer: Any) -> Hits:
        return self.batch_hits(answer, 1)[0]

    def bind_batch(self, queries: list[BenchmarkQuery], k: int) -> Call:
        tokens = [np.repeat(q.terms, np.array(q.weights, int)).tolist() for q in queries]
        k = min(k, self.index.scores["num_docs"])
        return partial(self.index.retrieve, tokens, k=k, show_progress=False, n_threads=1)

    def batch_hits(self, answer: Any, queries: int) -> list[Hits]:
        return answer.documents.tolist()
