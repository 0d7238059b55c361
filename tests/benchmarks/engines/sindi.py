"""SINDI (pyvsag): term-at-a-time over windows of documents, exact until told to prune."""

import json
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pyvsag

from corpus import BenchmarkQuery, Corpus, Kind
from engines.base import Call, Engine, Hits, Setting

BOTH = (False, True)


class Adapter(Engine):
    @staticmethod
    def settings(kind: Kind, k: int) -> Iterator[Setting]:
        # SINDI takes windows of 10,000 to 60,000, and can round its weights to 8 bits. It collects
        # a window's hits by walking either the term lists again or the accumulators.
        wide = {"window_size": 60_000}
        rounded = wide | {"use_quantization": True}
        indexes = wide, {"window_size": 30_000}, rounded
        for index, by_lists, batch in product(indexes, BOTH, BOTH):
            yield Setting(index, {"use_term_lists_heap_insert": by_lists}, batch=batch)
        for queries, by_lists in product((0.1, 0.2), BOTH):
            search = {"query_prune_ratio": queries, "use_term_lists_heap_insert": by_lists}
            yield Setting(wide, search, safe=False)
        # Its approximate mode prunes documents too, then rescores the candidates in full.
        depths = (2, 3, 5, 10, 15) if k < 100 else (1, 1.5, 2)
        for documents in (0.2, 0.4):
            index = rounded | {"doc_prune_ratio": documents, "use_reorder": True}
            for queries, depth in product((0.1, 0.2, 0.3, 0.4), depths):
                search = {"query_prune_ratio": queries, "n_candidate": int(depth * k)}
                yield Setting(index, search, safe=False)

    @staticmethod
    def build(corpus: Corpus, folder: Path, **index: Any) -> None:
        index = {"term_id_limit": corpus.width, "use_reorder": False, "doc_prune_ratio": 0} | index
        longest = int(np.diff(corpus.offsets).max())
        parameters = {"dtype": "sparse", "metric_type": "ip", "dim": longest, "index_param": index}
        (folder / "parameters.json").write_text(json.dumps(parameters))
        sindi = pyvsag.Index("sindi", json.dumps(parameters))
        offsets, terms = corpus.offsets.astype(np.uint32), corpus.terms.view(np.uint32)
        sindi.build(offsets, terms, corpus.weights, np.arange(len(corpus)))
        sindi.save(str(folder / "index"))

    def __init__(self, folder: Path, kind: Kind, **index: Any) -> None:
        self.index = pyvsag.Index("sindi", (folder / "parameters.json").read_text())
        self.index.load(str(folder / "index"))

    def bind(self, query: BenchmarkQuery, k: int, **search: Any) -> Call:
        return self.bind_batch([query], k, **search)

    def hits(self, answer: Any) -> Hits:
        return self.batch_hits(answer, 1)[0]

    def bind_batch(self, queries: list[BenchmarkQuery], k: int, **search: Any) -> Call:
        offsets = np.cumsum([0, *(len(query.terms) for query in queries)]).astype(np.uint32)
        terms = np.concatenate([query.terms for query in queries]).astype(np.uint32)
        weights = np.concatenate([query.weights for query in queries]).astype(np.float32)
        parameters = json.dumps({"sindi": {"n_candidate": k} | search})
        return partial(self.index.knn_search, offsets, terms, weights, k, parameters)

    def batch_hits(self, answer: Any, queries: int) -> list[Hits]:
        rows, _ = answer
        return rows.reshape(queries, -1).tolist()
