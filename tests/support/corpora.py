"""Seeded corpora with topics, so that clusters form and bounds prune."""

import json

import numpy as np

# These sort differently as UTF-8 than as UTF-16, as numbers or ignoring case, which tests ties.
ID_PREFIXES = ("", "0", "a", "B", "é", "\uffef", "\U0001f600")

WEIGHTS = {
    "ties": lambda random, n: random.integers(1, 3, n),
    "impacts": lambda random, n: 1 + random.exponential(60, n).astype(int),
    "wide": lambda random, n: 2 ** random.integers(1, 18, n) - random.integers(0, 2, n),
    "fractions": lambda random, n: random.exponential(1, n) + 1e-3,
    "extreme": lambda random, n: np.clip(10 ** random.uniform(-17, 17, n), 1e-15, 1e15),
}
KINDS = (*WEIGHTS, "text")


class Corpus:
    def __init__(self, seed, size, kind="impacts", vocabulary=40, terms=8):
        self.random = np.random.default_rng(seed)
        self.kind, self.vocabulary = kind, vocabulary
        self.documents = []
        field = "text" if kind == "text" else "vector"
        for number in self.random.permutation(size):
            id_ = f"{ID_PREFIXES[number % len(ID_PREFIXES)]}{number}"
            self.documents.append({"id": id_, field: self.draw(self.random.integers(terms + 1))})

    def query(self, terms=5):
        return self.draw(self.random.integers(1, terms + 1))

    def draw(self, count):
        topic = self.random.integers(4) * self.vocabulary // 4
        numbers = (topic + self.random.zipf(1.4, count)) % self.vocabulary
        terms = [f"w{number}" for number in numbers]
        if self.kind == "text":
            return " ".join(terms)
        return dict(zip(terms, WEIGHTS[self.kind](self.random, count).tolist(), strict=True))


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    return path
