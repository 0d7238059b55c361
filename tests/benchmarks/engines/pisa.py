"""PISA (pyterrier-pisa): document-at-a-time over compressed lists.

Its public call takes and returns DataFrames, which cost more than a search, so that call is timed
in batches. Single queries go to the extension function beneath it, which only flatters PISA.
Its BM25 has another idf, so its recall against the scan is a little under 1.
"""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyterrier_pisa import PisaIndex, PisaRetrieve, _pisathon

from corpus import K1, B, BenchmarkQuery, Corpus, Kind
from engines.base import Call, Engine, Hits, Setting, impacts

LEVELS = 255  # quantises fractional weights: PISA takes integers, and repeats query terms


class Adapter(Engine):
    @staticmethod
    def settings(kind: Kind, k: int) -> Iterator[Setting]:
        indexes, algorithms = [{}], ["maxscore", "block_max_maxscore"]
        if kind == "text":  # on learned weights, the WANDs are several times slower than these
            indexes = [{"precompute_impact": True}, {"precompute_impact": False}]
            algorithms += ["wand", "block_max_wand"]
        for index, algorithm in product(indexes, [*algorithms, "ranked_or_taat"]):
            yield Setting(index, {"algorithm": algorithm})
        for index in indexes:
            yield Setting(index, {"algorithm": "maxscore"}, batch=True)

    @staticmethod
    def build(corpus: Corpus, folder: Path, **index: Any) -> None:
        vectors = impacts(corpus, 1 if corpus.integral else LEVELS / corpus.largest_weight)
        documents = ({"docno": str(row), "toks": vector} for row, vector in enumerate(vectors))
        PisaIndex(str(folder), stemmer="none").toks_indexer(scale=1).index(documents)
        Adapter(folder, corpus.kind, **index)  # the first opening compresses the lists
        for uncompressed in [*folder.glob("inv.*"), folder / "fwd.terms", folder / "fwd.documents"]:
            uncompressed.unlink()

    def __init__(self, folder: Path, kind: Kind, **index: Any) -> None:
        pisa = PisaIndex(str(folder), stemmer="none", stops="none", threads=1)
        scorer = partial(pisa.bm25, k1=K1, b=B) if kind == "text" else pisa.quantized
        self.retriever: partial[PisaRetrieve] = partial(
            scorer, query_weighted=True, toks_scale=1, **index
        )
        self.context = self.retriever()._ctxt

    def bind(self, query: BenchmarkQuery, k: int, algorithm: str) -> Call:
        rows = np.empty(k, object)
        retrieve = partial(
            _pisathon.retrieve,
            self.context,
            algorithm,
            [(0, _tokens(query))],
            k=k,
            threads=1,
            query_weighted=1,
            pretokenised=True,
            result_qidxs=np.empty(k, np.int32),
            result_docnos=rows,
            result_ranks=np.empty(k, np.int32),
            result_scores=np.empty(k, np.float32),
        )

        def call() -> list[str]:
            hits = rows[: retrieve()].tolist()
            rows.fill(None)  # the extension would overwrite the strings without freeing them
            return hits

        return call

    def hits(self, answer: list[str]) -> Hits:
        return answer

    def bind_batch(self, queries: list[BenchmarkQuery], k: int, algorithm: str) -> Call:
        frame = pd.DataFrame({"qid": range(len(queries)), "query_toks": [*map(_tokens, queries)]})
        return partial(self.retriever(num_results=k, query_algorithm=algorithm).transform, frame)

    def batch_hits(self, answer: pd.DataFrame, queries: int) -> list[Hits]:
        rows = answer.groupby("qid")["docno"].agg(list)
        return [rows.get(query, []) for query in range(queries)]


def _tokens(query: BenchmarkQuery) -> dict[str, float]:
    weights = np.array(query.weights)
    if not np.array_equal(weights, np.rint(weights)):
        weights = np.rint(weights * LEVELS / weights.max())
    return dict(zip(map(str, query.terms), weights.tolist(), strict=True))
