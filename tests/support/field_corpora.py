"""Seeded documents with several search fields, and queries, boosts and synonyms that fit them."""

from itertools import accumulate
from random import Random

import numpy as np

from asc_client import Query
from support import filters
from support.corpora import ID_PREFIXES, WEIGHTS
from support.field_scan import SOLE_FIELD, STOP_WORDS, Synonyms, passages_of, scored, value_of

# The last three are keys of the metadata.
FIELD_KINDS = {
    "title": "text",
    "text": "text",
    "vector": "vector",
    "company": "text",
    "aliases": "text",
    "sparse": "vector",
}
MOST_WORDS = {"title": 3, "text": 12, "vector": 6, "company": 2, "aliases": 3, "sparse": 3}
BOOSTS = (0, 0, 0.05, 0.3, 1, 2, 5, 1e-6, 1e6)
TOPICS = 4
UNKNOWN_WORD = "qqq"
# It has each field that a filter can name, and no search field.
FILTER_ANCHOR = {"id": "anchor", "text": "", "metadata": filters.anchors()[0]}


def word(number):
    """Stemmers leave a word without vowels alone. A few words are numbers, as metadata has them."""
    if number % 10 == 3:
        return str(number)
    return "z" + "".join("bcdfghjkmp"[int(digit)] for digit in str(number))


def id_of(number):
    return f"{ID_PREFIXES[number % len(ID_PREFIXES)]}{number}"


class FieldCorpus:
    """With no `names`, the documents have a title and a text, for an index of one field."""

    def __init__(self, seed, names, vocabulary=40, weights="impacts", positions=True):
        self.random, self.numpy_random = Random(seed), np.random.default_rng(seed)
        self.fields = {name: FIELD_KINDS[name] for name in names}
        self.kinds = self.fields or {SOLE_FIELD: "text"}
        self.names, self.positions = list(names or ("title", "text")), positions
        self.has_text, self.weights = "text" in self.kinds.values(), WEIGHTS[weights]
        self.vocabulary = words = [word(number) for number in range(vocabulary)]
        starts = (topic * vocabulary // TOPICS for topic in range(TOPICS))
        self.topics = [words[start:] + words[:start] for start in starts]
        self.zipf = list(accumulate(rank**-1.3 for rank in range(1, vocabulary + 1)))

    def words(self, count, topic=None):
        ranked = topic or self.random.choice(self.topics)
        return self.random.choices(ranked, cum_weights=self.zipf, k=count)

    def text(self, count, topic=None):
        words = self.words(count, topic)
        for place in range(count):
            if self.random.random() < 0.15:
                words[place] = self.random.choice(STOP_WORDS)
        return " ".join(words)

    def vector(self, count, topic=None):
        weights = self.weights(self.numpy_random, count).tolist()
        return dict(zip(self.words(count, topic), weights, strict=True))

    def complete_document(self, id_):
        """A build needs each field in some record."""
        text = " ".join(self.words(2))
        values = {n: text if FIELD_KINDS[n] == "text" else self.vector(2) for n in self.names}
        return self._record(id_, values, {})

    def documents(self, ids, stretch=1, with_metadata=True, presence=(1, 1, 0.7, 0.7, 0.05, 0)):
        """Each call draws from `presence` how common each field is, so some parts lack a field."""
        chances = {name: self.random.choice(presence) for name in self.names}
        chances[self.random.choice(self.names)] = 0.95
        documents = []
        for id_ in ids:
            topic = self.random.choice(self.topics)
            values = {
                name: self._value(name, stretch * MOST_WORDS[name], topic)
                for name, chance in chances.items()
                if self.random.random() < chance
            }
            metadata = filters.metadata(self.numpy_random) if with_metadata else {}
            documents.append(self._record(id_, values, metadata))
        if self.has_text and documents and self.random.random() < 0.5:
            self._lengthen(self.random.choice(documents))
        return documents

    def _record(self, id_, values, metadata):
        if not self.fields:  # then a record must have a text, if only an empty one
            values.setdefault("text", "")
        own = {name: values.pop(name) for name in ("title", "text", "vector") if name in values}
        return {"id": id_, **own, "metadata": metadata | values}

    def _value(self, name, most, topic):
        if FIELD_KINDS[name] == "vector":
            return self.vector(self.random.randint(0, most), topic)
        count = self.random.randint(0, 3) if name == "aliases" else 1
        items = [self.text(self.random.randint(0, most), topic) for _ in range(count)]
        if name in ("company", "aliases"):
            items = [int(item) if item.isdigit() else item for item in items]
        return items if name == "aliases" else items[0]

    def _lengthen(self, document):
        """Takes a frequency, and the gap between two occurrences, past 8 bits or past 16."""
        name = self.random.choice([name for name in self.names if FIELD_KINDS[name] == "text"])
        filler = f" {self.words(1)[0]}" * self.random.choice((40, 255, 256, 3000, 66_000))
        holder = document if name in ("title", "text") else document["metadata"]
        holder[name] = f"{self.text(300)}{filler} {self.text(20)}"

    def synonyms(self):
        """Rules on common words, so that queries meet them and they overlap."""
        if not self.has_text:
            return []
        phrases = [self._synonym() for _ in range(12)]

        def side(least):
            return ", ".join(self.random.sample(phrases, self.random.randint(least, 3)))

        return [
            f"{side(1)} => {side(1)}" if self.random.random() < 0.35 else side(2)
            for _ in range(self.random.choice((0, 1, 3, 6)))
        ]

    def _synonym(self):
        words = self.words(self.random.choice((1, 1, 1, 2, 2, 3)))
        if self.random.random() < 0.2:
            words.insert(self.random.randint(0, len(words)), self.random.choice(STOP_WORDS))
        return " ".join(words)

    def boosts(self):
        return {n: self.random.choice(BOOSTS) for n in self.kinds if self.random.random() < 0.5}

    def query(self, documents, boosts, synonyms):
        """Most of a query comes from one document, or few queries with clauses would have hits."""
        random = self.random
        if not self.has_text:
            return Query(vector=self.vector(random.choice((1, 3, 8, 30))))
        passages = self._passages(documents)
        text = self._query_text(passages)
        vector = self._query_vector() if random.random() < 0.4 else None
        if vector and random.random() < 0.2:
            text = ""
        must = [
            self._clause(passages) for _ in range(random.choice((0, 0, 0, 1, 1, 1, 1, 1, 2, 3)))
        ]
        must_not = [
            self._clause(self._passages(documents)) for _ in range(random.choice((0, 0, 0, 1, 3)))
        ]
        if random.random() < 0.15 and scored(phrase := self._run(max(passages, key=len), 3)):
            text, must = " ".join(phrase), [" ".join(phrase)]  # as one types a phrase in quotes
        if not self.positions:
            must, must_not = (self._single_words(each, synonyms) for each in (must, must_not))
        min_match = None
        counts_words = any(kind == "text" and boosts.get(n, 1) for n, kind in self.kinds.items())
        if counts_words and random.random() < (0.2 if must else 0.7):
            count = len(set(scored(text.split())))
            anywhere = random.randint(1, count + 2)
            min_match = random.choice((1, 2, 2, 2, 3, "all", anywhere, anywhere))
        return Query(text, vector, must, must_not, min_match)

    def _passages(self, documents):
        """The runs of words of some document that has any."""
        for document in self.random.choices(documents, k=5) if documents else ():
            values = (value_of(document, n) for n in self.names if FIELD_KINDS[n] == "text")
            if passages := [words for value in values for words in passages_of(value) if words]:
                return passages
        return [self.words(3)]

    def _query_text(self, passages):
        random, everything = self.random, [word for words in passages for word in words]
        words = self._run(everything, random.choice((1, 2, 3, 5, 20)))
        words += self.text(random.choice((0, 0, 1, 3, 8))).split()
        if random.random() < 0.1:
            words += random.sample(self.vocabulary, min(len(self.vocabulary), 35))
        if random.random() < 0.08:
            words.append(UNKNOWN_WORD)
        return " ".join(words if scored(words) else words + self.words(1))

    def _query_vector(self):
        vector = self.vector(self.random.choice((1, 3, 8)))
        if "vector" not in self.kinds.values():  # then a key is a text, of any number of words
            vector[f"{self.text(2)} {self.words(1)[0]}"] = 0.5
        return vector

    def _run(self, words, count):
        start = self.random.randint(0, max(0, len(words) - count))
        return words[start : start + count]

    def _clause(self, passages):
        random, (a, b) = self.random, self.words(2)
        passage, place = random.choice(passages), random.randrange(len(passages))
        forms = (
            (8, self._run(passage, 1)),
            (16, self._run(passage, random.choice((2, 2, 3, 4)))),
            (2, self._run(passage, 40)),
            (1, passage[-3:]),
            (1, self._run(passage, 2)[::-1]),
            (1, self._run(passage, 3)[::2]),
            (2, scored(self._run(passage, 3)) or [a]),
            (3, [passages[place - 1][-1], passages[place][0]]),  # across two fields or items
            (3, random.choice(([a, a], [a, a, b], [a, b, a], [a, b, a, b], [a] * 5))),
            (2, self.text(2).split()),
            (1, [random.choice(self.vocabulary)]),
            (1, random.choice(([UNKNOWN_WORD], [a, UNKNOWN_WORD]))),
        )
        weights, clauses = zip(*forms, strict=True)
        return " ".join(random.choices(clauses, weights)[0])

    @staticmethod
    def _single_words(clauses, synonyms):
        """Without positions, a clause is one word, which no rule replaces by phrases alone."""
        words = [word for clause in clauses for word in scored(clause.split())[:1]]
        spans = (span for word in words for span in Synonyms(synonyms).spans(word))
        return [typed[0] for typed, alternatives in spans if 1 in map(len, alternatives)]
