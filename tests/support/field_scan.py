"""The independent reference for search fields, clauses and synonyms, in plain Python.

It takes texts of words that the analyser leaves as they are, with spaces between them. A query is
anything with the attributes of a `Query`.
"""

import re
from collections import Counter, defaultdict
from math import log

STOP_WORDS = ("the", "of", "in")  # those that the corpora use
SOLE_FIELD = "text"


def value_of(document, field):
    is_its_own = field in ("title", "text", "vector")
    return (document if is_its_own else document.get("metadata", {})).get(field)


def passages_of(value):
    """A text field's runs of words. No phrase goes from one into the next."""
    items = value if isinstance(value, list) else [value]
    return [str(item).split() for item in items if item is not None]


def scored(words):
    return [word for word in words if word not in STOP_WORDS]


class Synonyms:
    def __init__(self, lines=()):
        self.rules = [[self._phrases(side) for side in line.split("=>")] for line in lines]

    @staticmethod
    def _phrases(side):
        return [tuple(phrase.split()) for phrase in side.split(",")]

    def spans(self, text):
        """Yields the words of each span as they were typed, and the span's alternatives."""
        words = tuple(text.split())
        while words:
            known = [p for rule in self.rules for p in rule[0] if words[: len(p)] == p]
            typed = max(known, key=len, default=words[:1])
            rules = [rule for rule in self.rules if typed in rule[0]]
            is_replaced = rules and all(len(rule) == 2 for rule in rules)
            others = [phrase for rule in rules for phrase in rule[-1]]
            yield typed, list(dict.fromkeys(others if is_replaced else [typed, *others]))
            words = words[len(typed) :]


class FieldScan:
    """`fields` gives each search field's kind. With none, title and text are one field."""

    def __init__(self, documents, fields, synonyms=(), positions=True, k1=1.5, b=0.75):
        self.fields, self.synonyms = fields or {SOLE_FIELD: "text"}, Synonyms(synonyms)
        self.positions, self.k1, self.b = positions, k1, b
        self.text_fields = [name for name, kind in self.fields.items() if kind == "text"]
        self.postings = {name: defaultdict(dict) for name in self.fields}  # by term, then by id
        self.lengths = {name: Counter() for name in self.text_fields}
        self.passages = {}  # by id: those of all its text fields, with a bar between them
        for document in documents:
            if not fields:
                joined = f"{document.get('title', '')} {document.get('text', '')}"
                document = {"id": document["id"], SOLE_FIELD: joined}
            self._add(document)

    def _add(self, document):
        id_, passages = document["id"], []
        for name, kind in self.fields.items():
            value = value_of(document, name)
            if kind == "text":
                passages += (own := passages_of(value))
                words = [word for passage in own for word in passage]
                value, self.lengths[name][id_] = Counter(words), len(scored(words))
            for term, weight in (value or {}).items():
                self.postings[name][term][id_] = weight
        self.passages[id_] = f" {' | '.join(map(' '.join, passages))} "

    def shares(self, query, boosts=(), synonyms=True):
        """For each (field, term) that the query scores, what it adds to each document's score."""
        boosts, counts, shares = dict(boosts), self._counts(query, synonyms), {}
        for name, kind in self.fields.items():
            if boost := boosts.get(name, 1):
                for term, weight in (counts if kind == "text" else query.vector or {}).items():
                    own = self._bm25(name, term) if kind == "text" else self.postings[name][term]
                    shares[name, term] = {id_: boost * weight * each for id_, each in own.items()}
        return shares

    def scores(self, query, boosts=(), synonyms=True):
        """The score of each document that shares a term with the query, whatever its clauses."""
        totals = defaultdict(float)
        for by_id in self.shares(query, boosts, synonyms).values():
            for id_, share in by_id.items():
                totals[id_] += share
        return totals

    def admitted(self, query, boosts=(), synonyms=True):
        """The ids that the query's clauses let through."""
        ids = set(self.passages)
        for clause in query.must:
            ids &= self._matching(clause, synonyms)
        for clause in query.must_not:
            ids -= self._matching(clause, synonyms)
        if query.min_match:
            holders = self._holders_by_word(query, dict(boosts), synonyms)
            least = len(holders) if query.min_match == "all" else query.min_match
            counts = Counter(id_ for each in holders.values() for id_ in each)
            ids = {id_ for id_ in ids if counts[id_] >= least}
        return ids

    def _spans(self, text, synonyms):
        return (self.synonyms if synonyms else Synonyms()).spans(text)

    def _weighted_texts(self, query):
        keys_are_text = query.vector and "vector" not in self.fields.values()
        return [(query.text, 1), *(query.vector.items() if keys_are_text else ())]

    def _counts(self, query, synonyms):
        counts = Counter()
        for text, weight in self._weighted_texts(query):
            for _, alternatives in self._spans(text, synonyms):
                for number, phrase in enumerate(alternatives):
                    for word in scored(phrase):
                        if not any(word in earlier for earlier in alternatives[:number]):
                            counts[word] += weight
        return counts

    def _bm25(self, field, word):
        frequencies, lengths = self.postings[field][word], self.lengths[field]
        if not frequencies:
            return {}
        count, df, k1, b = len(self.passages), len(frequencies), self.k1, self.b
        idf, mean = log(1 + (count - df + 0.5) / (df + 0.5)), lengths.total() / count
        return {
            id_: idf * tf * (k1 + 1) / (tf + k1 * (1 - b + b * lengths[id_] / mean))
            for id_, tf in frequencies.items()
        }

    def _holding(self, words, fields):
        """The ids that have each of the words in one of the fields."""
        by_word = [set().union(*(self.postings[name][word] for name in fields)) for word in words]
        return set.intersection(*by_word)

    def _matching(self, clause, synonyms):
        spans = [[typed, *alternatives] for typed, alternatives in self._spans(clause, synonyms)]
        if not self.positions:  # which leaves no way to find a synonym of several words
            spans = [[phrase for phrase in each if len(phrase) == 1] for each in spans]
        choices = ("|".join(dict.fromkeys(map(" ".join, alternatives))) for alternatives in spans)
        pattern = re.compile("".join(f" (?:{choice})" for choice in choices) + " ")
        return {id_ for id_, passages in self.passages.items() if pattern.search(passages)}

    def _holders_by_word(self, query, boosts, synonyms):
        fields, holders = [n for n in self.text_fields if boosts.get(n, 1)], defaultdict(set)
        for text, _ in self._weighted_texts(query):
            for typed, alternatives in self._spans(text, synonyms):
                for word in scored(typed):
                    for phrase in [typed, *alternatives]:
                        needed = [word] if phrase == typed else scored(phrase)
                        holders[word] |= self._holding(needed, fields)
        return holders
