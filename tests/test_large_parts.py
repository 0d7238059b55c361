"""Exact answers, with filters and deletions, from a part of more than 32,768 documents.

Posting lists are cut into windows of 4,096 octets, and every algorithm has code to go from one
window to the next. Smaller parts never run it.
"""

import shutil
from itertools import product

import numpy as np
import pytest

from asc_client import Client
from asc_core import ALGORITHMS, Writer, build
from support.scan import assert_is_full_ranking, hits

WINDOW = 4096 * 8  # documents
SIZE = 2 * WINDOW + 5001  # two whole windows, and a third that ends inside an octet
ADDED = 600
TOPICS = 12
K1, B = 1.5, 0.75  # the defaults

# Each filter, and the same condition on a document's number and topic. Clustering puts a topic's
# documents together, so a filter on topics leaves long stretches of a part with nothing allowed.
FILTERS = [
    (None, lambda n, topic: n >= 0),
    ({"digit": {"$ne": 3}}, lambda n, topic: n % 10 != 3),
    ({"digit": 7}, lambda n, topic: n % 10 == 7),
    ({"topic": {"$in": [2, 9]}}, lambda n, topic: (topic == 2) | (topic == 9)),
    ({"id": {"$in": list(map(str, range(0, 2 * SIZE, 997)))}}, lambda n, topic: n % 997 == 0),
]
# The terms from 0 are common enough to be stored as rows. Those from 100 have lists that cross
# every window, those from 1000 belong to one topic each, and those from 10,000 to a few documents.
QUERIES = [
    [0],
    [100],
    [1, 101, 102],
    [1020, 1090, 1110, 103],
    list(range(10_000, 10_030)),
    [0, 2, 5, *range(104, 114), *range(1000, 1000 + 10 * TOPICS, 10), *range(10_030, 10_036)],
]


class Collection:
    """Documents as arrays, with a row for each number that an id can have."""

    def __init__(self, kind):
        self.kind, self.random = kind, np.random.default_rng(0)
        self.numbers = np.arange(SIZE + ADDED)
        self.topics = self.random.integers(TOPICS, size=SIZE + ADDED)
        self.terms = np.zeros((SIZE + ADDED, 5), int)
        self.weights = np.zeros(self.terms.shape)  # in a text, how often the term is repeated
        self.live = np.zeros(SIZE + ADDED, bool)

    def draw(self, numbers, scale=1):
        """Makes new documents with these numbers, and returns them as `build` takes them."""
        count, integers = len(numbers), self.random.integers
        topical = 1000 + 10 * self.topics[numbers]
        self.terms[numbers] = np.column_stack(
            [
                self.random.geometric(0.4, count) - 1,
                100 + integers(200, size=count),
                topical + integers(2, size=count),
                topical + integers(2, 10, size=count),
                10_000 + integers(15_000, size=count),
            ]
        )
        weights = scale * self.random.geometric(0.6, (count, 5))
        if self.kind == "fractions":
            weights = weights * self.random.uniform(0.1, 1, weights.shape)
        self.weights[numbers], self.live[numbers] = weights, True
        rows = (each[numbers].tolist() for each in (self.topics, self.terms, self.weights))
        return [
            {
                "id": str(number),
                "text" if self.kind == "text" else "vector": self.content(terms, weights),
                "metadata": {"digit": number % 10, "topic": topic},
            }
            for number, topic, terms, weights in zip(numbers.tolist(), *rows, strict=True)
        ]

    def content(self, terms, weights):
        pairs = zip(terms, weights, strict=True)
        if self.kind == "text":
            return "".join(f"w{term} " * int(weight) for term, weight in pairs)
        return {f"w{term}": weight for term, weight in pairs}

    def scan(self, terms, query_weights):
        """The float64 score of each live document that has one of the terms."""
        held, weights = self.terms[self.live], self.weights[self.live]
        lengths, scores = weights.sum(axis=1), np.zeros(len(held))
        norms = K1 * (1 - B + B * lengths / lengths.mean())
        for term, query_weight in zip(terms, query_weights, strict=True):
            rows, columns = np.nonzero(held == term)
            shares = weights[rows, columns]
            if self.kind == "text":
                idf = np.log(1 + (len(held) - len(rows) + 0.5) / (len(rows) + 0.5))
                shares = idf * shares * (K1 + 1) / (shares + norms[rows])
            scores[rows] += query_weight * shares
        ids = map(str, self.numbers[self.live][scores > 0].tolist())
        return dict(zip(ids, scores[scores > 0].tolist(), strict=True))

    def answers(self, folder):
        """The queries, and for each filter their best hits, once the scan has confirmed them."""
        queries, rankings = [], []
        with Client.open(folder) as client:
            for terms in QUERIES:
                weights = [1 + term % 3 for term in terms]
                queries.append(self.content(terms, weights))
                rankings.append(client.search(queries[-1], SIZE + ADDED, algorithm="daat"))
                assert_is_full_ranking(rankings[-1], self.scan(terms, weights))
        best = [[] for _ in FILTERS]
        for ranking in rankings:
            numbers, pairs = np.array(ranking.ids, int), hits(ranking)
            for lists, (_, passes) in zip(best, FILTERS, strict=True):
                places = np.flatnonzero(passes(numbers, self.topics[numbers]))[:1000]
                lists.append([pairs[place] for place in places])
        return queries, best


def change(collection, folder):
    """Deletes under a window's worth of documents, so that compacting leaves two windows."""
    numbers = collection.numbers[:SIZE]
    with Writer(folder) as writer:
        writer.delete(filter={"topic": 9, "digit": {"$lt": 8}})
        collection.live[:SIZE] &= (collection.topics[:SIZE] != 9) | (numbers % 10 >= 8)
        scattered = numbers[collection.random.random(SIZE) < 0.1]
        writer.delete(list(map(str, scattered.tolist())))
        collection.live[scattered] = False
        # Half of these replace others. They are long, which raises BM25's mean length above the
        # one that the large part's bounds were made for.
        writer.add(collection.draw(np.arange(SIZE - ADDED, SIZE + ADDED), scale=8))


@pytest.fixture(
    scope="module",
    params=[
        ("text", {}),
        ("integers", {"cluster_size": 100, "segments": 7}),  # a segment is two octets
        ("fractions", {}),
    ],
    ids=lambda param: param[0],
)
def states(request, tmp_path_factory):
    """An index's folder and its right answers, at three points in its life."""
    kind, layout = request.param
    collection, root = Collection(kind), tmp_path_factory.mktemp(kind)
    build(collection.draw(np.arange(SIZE)), root / "built", **layout)
    built = collection.answers(root / "built")
    change(collection, shutil.copytree(root / "built", root / "changed"))
    changed = collection.answers(root / "changed")
    assert collection.live.sum() > WINDOW
    with Writer(shutil.copytree(root / "changed", root / "compacted")) as writer:
        writer.compact()
    answers = {"built": built, "changed": changed, "compacted": changed}
    return {name: (root / name, *each) for name, each in answers.items()}


@pytest.mark.parametrize("state", ["built", "changed", "compacted"])
def test_every_algorithm_finds_what_the_scan_finds(states, state, simd):
    folder, queries, best = states[state]
    with Client.open(folder) as client:
        for (filter_, _), lists in zip(FILTERS, best, strict=True):
            for algorithm, k in product(ALGORITHMS, (1, 10, 1000)):
                results = client.search_batch(queries, k, algorithm=algorithm, filter=filter_)
                for query, result, expected in zip(queries, results, lists, strict=True):
                    assert hits(result) == expected[:k], (algorithm, k, query, filter_)
                    assert result.exact
