"""Grow a corpus of vectors into a larger, synthetic one, to see how engines scale.

    python tests/benchmarks/grow.py corpus.jsonl grown.jsonl --factor 10

Every real document is kept. Each new one is a cross of three real ones:

- a first parent, each real document in turn, which gives half of its terms at random;
- a relative, drawn from all the documents that have one of the first parent's terms among their
  heaviest, which gives 35% of its terms. So the child has a topic, but a new mix of it;
- a stranger, drawn from the whole corpus, which gives 15%.

The shares add up to one, so lengths and term frequencies stay near the real ones. Every weight is
then multiplied by log-normal noise, and capped at its term's largest real weight. A term that comes
from two parents keeps the larger weight, as in SPLADE's pooling. Integer weights stay integers.

Near-duplicates would cluster perfectly and flatter any pruning, so the command prints the cosine
of children to their first parents beside that of real documents to their nearest neighbours.
The vocabulary does not grow.
"""

import argparse
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack
from scipy.sparse.linalg import norm

from corpus import Corpus, Row
from records import Vector, read_records, write_vectors
from workload import load_corpus

SHARES = (0.5, 0.35, 0.15)  # of the first parent's terms, the relative's and the stranger's
NOISE = 0.2  # the standard deviation of a weight's logarithm
TOPIC_TERMS = 5  # a document's heaviest few terms stand for its topic


class Breeder:
    def __init__(self, corpus: Corpus, seed: int) -> None:
        self.corpus = corpus
        self.random = np.random.default_rng(seed)
        self.ceilings = np.zeros(corpus.width, np.float32)
        np.maximum.at(self.ceilings, corpus.terms, corpus.weights)
        topics = [terms[weights.argsort(kind="stable")[-TOPIC_TERMS:]] for terms, weights in corpus]
        offsets, terms = np.cumsum([0, *map(len, topics)]), np.concatenate(topics)
        self.topics = csr_array((np.ones(len(terms), bool), terms, offsets))
        self.members = self.topics.T.tocsr()

    def child(self, parent: int) -> Row:
        family = parent, self._relative(parent), self.random.integers(len(self.corpus))
        gifts = [self._sample(row, share) for row, share in zip(family, SHARES, strict=True)]
        terms, weights = map(np.concatenate, zip(*gifts, strict=True))
        weights = weights * self.random.lognormal(0, NOISE, len(weights))
        weights = np.minimum(weights, self.ceilings[terms])
        if self.corpus.integral:
            weights = np.rint(weights).clip(min=1)
        heaviest_first = (-weights).argsort(kind="stable")
        terms, first = np.unique(terms[heaviest_first], return_index=True)
        return terms, weights[heaviest_first[first]].astype(np.float32)

    def _relative(self, parent: int) -> int:
        if self.topics.indptr[parent] < self.topics.indptr[parent + 1]:
            relative = self._any_column(self.members, self._any_column(self.topics, parent))
            if relative != parent:
                return relative
        return int(self.random.integers(len(self.corpus)))

    def _any_column(self, matrix: csr_array, row: int) -> int:
        return matrix.indices[self.random.integers(matrix.indptr[row], matrix.indptr[row + 1])]

    def _sample(self, row: int, share: float) -> Row:
        terms, weights = self.corpus.row(row)
        keep = self.random.random(len(terms)) < share
        return terms[keep], weights[keep]


def grown(breeder: Breeder, factor: int) -> Iterator[tuple[str, Vector]]:
    """Yields one child of every parent at a time, so that file order does not group relatives."""
    corpus = breeder.corpus
    vocabulary = np.array(corpus.vocabulary, object)
    for generation in range(factor):
        for parent, id_ in enumerate(corpus.ids):
            terms, weights = breeder.child(parent) if generation else corpus.row(parent)
            values = (weights.astype(int) if corpus.integral else weights).tolist()
            vector = dict(zip(vocabulary[terms].tolist(), values, strict=True))
            yield f"{id_}~{generation}" if generation else id_, vector


def likeness(breeder: Breeder, sample: int = 200) -> tuple[float, float]:
    """Median cosines of a first parent to its child, and to its nearest real neighbour."""
    corpus = breeder.corpus
    rows = np.arange(0, len(corpus), max(1, len(corpus) // sample))
    parents = _unit(_matrix([corpus.row(row) for row in rows], corpus.width))
    children = _unit(_matrix([breeder.child(row) for row in rows], corpus.width))
    nearest = np.zeros((len(rows), 2))  # the nearest of all is the document itself
    for _, block in corpus.blocks():
        cosines = np.hstack([nearest, (parents @ _unit(block).T).toarray()])
        nearest = np.partition(cosines, -2, axis=1)[:, -2:]
    return np.median((parents * children).sum(axis=1)), np.median(nearest[:, 0])


def _matrix(rows: list[Row], width: int) -> csr_array:
    return vstack([csr_array((w, t, [0, len(t)]), shape=(1, width)) for t, w in rows])


def _unit(matrix: csr_array) -> csr_array:
    return diags_array(1 / norm(matrix, axis=1).clip(min=1e-30)) @ matrix


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path, help="vectors, as JSON Lines")
    parser.add_argument("out", type=Path, help="the JSON Lines file to write")
    parser.add_argument("--factor", type=int, default=10, help="(default: 10)")
    parser.add_argument("--seed", type=int, default=0, help="(default: 0)")
    arguments = parser.parse_args()
    if arguments.factor < 1:
        parser.error("--factor must be at least 1")
    if not arguments.corpus.is_file():
        parser.error(f"no such file: {arguments.corpus}")
    if arguments.out.resolve() == arguments.corpus.resolve():
        parser.error("the output would overwrite the corpus")
    if any(isinstance(content, str) for _, content in islice(read_records(arguments.corpus), 1)):
        parser.error("the corpus is text; only vectors can be grown")

    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=arguments.out.parent) as scratch:
        breeder = Breeder(load_corpus(arguments.corpus, Path(scratch)), arguments.seed)
        write_vectors(arguments.out, grown(breeder, arguments.factor))
        child, neighbour = likeness(breeder)
    print(f"Median cosine of a child to its first parent: {child:.2f}")
    print(f"Median cosine of a real document to its nearest real neighbour: {neighbour:.2f}")


if __name__ == "__main__":
    main()
