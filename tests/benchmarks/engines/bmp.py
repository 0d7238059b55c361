"""BMP: block-max pruning over 8-bit weights. Safe at alpha = beta = 1, but for its rounding."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import bmp

from corpus import BenchmarkQuery, Corpus, Kind
from engines.base import Call, Engine, Hits, Setting, impacts


class Adapter(Engine):
    @staticmethod
    def settings(kind: Kind, k: int) -> Iterator[Setting]:
        for size in (8, 16, 32):
            index = {"bsize": size, "compress_range": False}  # compressed is smaller but slower
            yield Setting(index)
            if size < 32:
                for alpha, beta in ((0.95, 1.0), (0.9, 1.0), (1.0, 0.8), (0.9, 0.6)):
                    yield Setting(index, {"alpha": alpha, "beta": beta}, safe=False)

    @staticmethod
    def build(corpus: Corpus, folder: Path, **index: Any) -> None:
        fits = corpus.integral and corpus.largest_weight <= 255
        indexer = bmp.Indexer(str(folder / "index"), **index)
        for row, vector in enumerate(impacts(corpus, 1 if fits else 255 / corpus.largest_weight)):
            indexer.add_document(str(row), vector)
        indexer.finish()

    def __init__(self, folder: Path, kind: Kind, **index: Any) -> None:
        self.searcher = bmp.Searcher(str(folder / "index"))

    def bind(self, query: BenchmarkQuery, k: int, alpha: float = 1.0, beta: float = 1.0) -> Call:
        vector = dict(zip(map(str, query.terms), query.weights, strict=True))
        return partial(self.searcher.search, vector, k, alpha, beta)

    def hits(self, answer: tuple[list[str], list[float]]) -> Hits:
        return answer[0]
