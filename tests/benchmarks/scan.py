"""The truth: an exhaustive float64 scan in SciPy, and recall against it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, load_npz, save_npz

from corpus import K1, B, BenchmarkQuery, Corpus

# Scores this close, relatively, count as tied: float32 sums cannot tell them apart.
TIE = 1e-6


class Truth:
    """For each query, the score of every document that reaches its `depth`-th score."""

    def __init__(
        self, corpus: Corpus, queries: list[BenchmarkQuery], depth: int, cache: Path
    ) -> None:
        if not cache.exists():
            cache.parent.mkdir(parents=True, exist_ok=True)
            partial = cache.with_suffix(".partial.npz")
            save_npz(partial, _scan(corpus, queries, depth), compressed=False)
            partial.replace(cache)
        self.scores = load_npz(cache)

    def recall(self, query: int, hits: Sequence[int], k: int) -> float:
        """The share of the top k found. Any document that reaches the k-th score will do."""
        span = slice(*self.scores.indptr[query : query + 2])
        rows, scores = self.scores.indices[span], self.scores.data[span]
        if not len(rows):
            return 1.0
        found = np.isin(rows[scores >= _floor(scores, k)], hits[:k]).sum()
        return float(found / min(k, len(rows)))


def _scan(corpus: Corpus, queries: list[BenchmarkQuery], depth: int) -> csr_array:
    matrix = _stack([(query.terms, query.weights) for query in queries], corpus.width)
    best = [(np.empty(0, int), np.empty(0))] * len(queries)
    floors = np.zeros(len(queries))
    for first, block in scoring_blocks(corpus):
        products = matrix @ block.T
        for query, (rows, scores) in enumerate(best):
            span = slice(*products.indptr[query : query + 2])
            new = products.data[span] >= floors[query]
            rows = np.append(rows, first + products.indices[span][new])
            scores = np.append(scores, products.data[span][new])
            floors[query] = _floor(scores, depth)
            keep = scores >= floors[query]
            best[query] = rows[keep], scores[keep]
    return _stack(best, len(corpus))


def scoring_blocks(corpus: Corpus) -> Iterator[tuple[int, csr_array]]:
    """The weights whose dot product with a query is a document's score."""
    return _bm25(corpus) if corpus.kind == "text" else corpus.blocks()


def _bm25(corpus: Corpus) -> Iterator[tuple[int, csr_array]]:
    """The corpus's blocks, with each term frequency replaced by its BM25 score."""
    df = sum(np.bincount(block.indices, minlength=corpus.width) for _, block in corpus.blocks())
    idf = np.log1p((len(corpus) - df + 0.5) / (df + 0.5))
    mean_length = corpus.lengths.mean()
    for first, block in corpus.blocks():
        lengths = corpus.lengths[first : first + block.shape[0]]
        tf, length = block.data, np.repeat(lengths, np.diff(block.indptr))
        block.data = idf[block.indices] * tf * (K1 + 1)
        block.data /= tf + K1 * (1 - B + B * length / mean_length)
        yield first, block


def _floor(scores: NDArray[np.float64], k: int) -> float:
    """The lowest score that ties with the k-th."""
    return np.partition(scores, -k)[-k] * (1 - TIE) if len(scores) >= k else 0.0


def _stack(rows: Sequence[tuple[Sequence[int], Sequence[float]]], width: int) -> csr_array:
    columns, values = zip(*rows, strict=True)
    offsets = np.cumsum([0, *map(len, columns)])
    arrays = np.concatenate(values), np.concatenate(columns), offsets
    return csr_array(arrays, shape=(len(rows), width))
