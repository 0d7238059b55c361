"""Seismic (pyseismic-lsr): pruned, clustered lists with summaries. It has no exact mode."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import seismic

from corpus import BenchmarkQuery, Corpus, Kind
from engines.base import Call, Engine, Hits, Setting

SHAPE = {"centroid_fraction": 0.2, "summary_energy": 0.6, "max_fraction": 6}


class Adapter(Engine):
    @staticmethod
    def settings(kind: Kind, k: int) -> Iterator[Setting]:
        if k < 100:
            grid = (300, 500, 1000), (3, 4, 5, 6, 8, 10, 14), (0.8, 0.85, 0.9, 0.95, 1.0), (True,)
        else:
            grid = (300, 500, 1000), (5, 8, 12, 20), (0.8, 0.9, 1.0), (True, False)
        for postings, cut, factor, sort in product(*grid):
            search = {"query_cut": cut, "heap_factor": factor, "sorted": sort}
            yield Setting({"n_postings": postings} | SHAPE, search, safe=False)

    @staticmethod
    def build(corpus: Corpus, folder: Path, **index: Any) -> None:
        documents = folder / "documents.bin"
        with documents.open("wb") as out:
            out.write(np.uint32(len(corpus)).tobytes())
            for terms, weights in corpus:
                out.write(np.uint32(len(terms)).tobytes() + terms.tobytes() + weights.tobytes())
        # The raw indexes skip all string handling; the plain one has 16-bit term numbers.
        flavour = "SeismicIndexRaw" if corpus.width <= 1 << 16 else "SeismicIndexRawLV"
        getattr(seismic, flavour).build(str(documents), **index).save(str(folder / flavour))
        documents.unlink()

    def __init__(self, folder: Path, kind: Kind, **index: Any) -> None:
        (path,) = folder.iterdir()
        self.index = getattr(seismic, path.name.partition(".")[0]).load(str(path))

    def bind(
        self, query: BenchmarkQuery, k: int, query_cut: int, heap_factor: float, sorted: bool
    ) -> Call:
        terms, weights = np.array(query.terms, np.int32), np.array(query.weights, np.float32)
        return partial(self.index.search, terms, weights, k, query_cut, heap_factor, 0, sorted)

    def hits(self, answer: list[tuple[float, int]]) -> Hits:
        return [row for _, row in answer]
