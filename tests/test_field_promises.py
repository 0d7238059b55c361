"""The promises of README.md with search fields, boosts, clauses and synonyms, against a scan."""

import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from asc_client import Client, InvalidQueryError, Query
from asc_core import Writer, build
from asc_core.search import synonyms as engine_synonyms
from asc_core.storage.check import check_shard
from asc_core.storage.locate import place_at
from support import filters
from support.daemons import eventually
from support.field_corpora import FIELD_KINDS, FILTER_ANCHOR, FieldCorpus, id_of, word
from support.field_scan import STOP_WORDS, FieldScan, value_of
from support.promises import (
    BM25_SETTINGS,
    EDGES,
    FANOUTS,
    check_approximate,
    check_exact,
    check_thresholds,
    layouts,
    lower_the_bounds,
    opened,
    simd_path,
)
from support.scan import TOLERANCE, assert_is_full_ranking, hits

ALL_FIELDS = tuple(FIELD_KINDS)
WINDOW = 4096 * 8  # documents
QUERIES_PER_BATCH = 10


@dataclass
class Case:
    seed: int
    size: int
    fields: tuple = ALL_FIELDS
    vocabulary: int = 40
    weights: str = "impacts"
    positions: bool = True
    analysis: dict = field(default_factory=dict)
    bm25: dict = field(default_factory=dict)
    shards: int = 1
    layout: dict = field(default_factory=dict)
    remote: bool = False
    simd: int = -1


def cases(sizes):
    some_fields = st.lists(st.sampled_from(ALL_FIELDS), max_size=4, unique=True)
    return st.builds(
        Case,
        seed=st.integers(0, 2**32),
        size=sizes,
        fields=st.one_of(st.permutations(ALL_FIELDS), some_fields).map(tuple),
        vocabulary=st.sampled_from([40, 6, 600]),
        weights=st.sampled_from(["impacts", "ties", "wide", "fractions"]),
        positions=st.sampled_from([True, True, True, False]),
        analysis=st.sampled_from([{}, {"stemmer": "none", "stop_words": list(STOP_WORDS)}]),
        bm25=st.sampled_from(BM25_SETTINGS),
        shards=st.one_of(st.just(1), st.integers(1, 7)),
        layout=st.one_of(st.just({}), layouts),
        remote=st.booleans(),
        simd=st.integers(0, 5),
    )


class Trial:
    """An index, and beside it the documents and synonyms that it should hold."""

    def __init__(self, case, scratch, tally=None, **document_options):
        self.case, self.tally = case, Counter() if tally is None else tally
        self.folder, self.plain = Path(scratch, "varied"), Path(scratch, "plain")
        self.corpus = corpus = FieldCorpus(
            case.seed, case.fields, case.vocabulary, case.weights, case.positions
        )
        self.random, self.synonyms = corpus.random, corpus.synonyms()
        self.bm25 = case.bm25 if corpus.has_text else {}
        drawn = corpus.documents(map(id_of, range(2, case.size)), **document_options)
        self.documents = {
            d["id"]: d for d in (FILTER_ANCHOR, corpus.complete_document("1"), *drawn)
        }

    def build(self, documents, folder, **options):
        case = self.case
        if self.corpus.has_text:
            options |= {"synonyms": self.synonyms, "positions": case.positions, **case.analysis}
        if case.fields:
            options["search_fields"] = case.fields
        build(documents, folder, **options, **self.bm25)

    def build_varied(self):
        documents = [*self.documents.values()][::-1]
        self.build(documents, self.folder, shards=self.case.shards, **self.case.layout)

    def scan(self):
        settings = (self.corpus.fields, self.synonyms, self.case.positions)
        return FieldScan(self.documents.values(), *settings, **self.bm25)

    def batch(self):
        """Queries, and the options that they share."""
        options = {"boosts": self.corpus.boosts(), "synonyms": self.random.random() < 0.8}
        if self.random.random() < 0.35:
            options["filter"] = filters.draw(self.corpus.numpy_random, list(self.documents))
        given = (list(self.documents.values()), options["boosts"], self.synonyms)
        return [self.corpus.query(*given) for _ in range(QUERIES_PER_BATCH)], options

    def rankings(self, client, scan, queries, options):
        """The client's full rankings, once the scan has confirmed them."""
        scoring = {name: value for name, value in options.items() if name != "filter"}
        passing = {
            id_
            for id_, document in self.documents.items()
            if filters.passes(document["metadata"] | {"id": id_}, options.get("filter", {}))
        }
        rankings = client.search_batch(queries, len(self.documents), algorithm="daat", **options)
        for query, ranking in zip(queries, rankings, strict=True):
            scores, admitted = scan.scores(query, **scoring), scan.admitted(query, **scoring)
            truth = {id_: scores[id_] for id_ in admitted & passing & scores.keys()}
            try:
                assert_is_full_ranking(ranking, truth)
            except AssertionError as error:
                error.add_note(f"{query}, with {options} and the synonyms {self.synonyms}")
                raise
            self._count(query, len(truth), len(passing & scores.keys()))
        return rankings

    def _count(self, query, with_clauses, without):
        features = {
            "must": query.must,
            "must_not": query.must_not,
            "min_match": query.min_match,
            "phrase": any(" " in clause for clause in query.must),
        }
        outcome = "none" if not with_clauses else "some" if with_clauses < without else "all"
        self.tally.update((name, outcome) for name, is_used in features.items() if is_used)

    def check(self, client, scan, queries, rankings, options, depths):
        for k in depths:
            common = options | {"fanout": self.random.choice(FANOUTS)}
            check_exact(client, queries, rankings, k, **common)
            check_approximate(client, queries, rankings, k, **common)
        check_explanations(client, scan, queries, rankings, options)


def check_explanations(client, scan, queries, rankings, options):
    results = client.search_batch(queries, 5, explain=True, **options)
    for query, result, ranking in zip(queries, results, rankings, strict=True):
        assert hits(result) == hits(ranking)[:5]
        truth = scan.shares(query, options.get("boosts", ()), options.get("synonyms", True))
        labels = {pair: ":".join(pair) if len(scan.fields) > 1 else pair[1] for pair in truth}
        explanation = result.explanation
        assert sorted(zip(explanation.terms, explanation.fields, strict=True)) == sorted(
            (label, name) for (name, _), label in labels.items()
        )
        assert set(explanation.unmatched) == {labels[pair] for pair in truth if not truth[pair]}
        rows = zip(hits(result), explanation.shares, explanation.field_shares, strict=True)
        for (id_, score), shares, field_shares in rows:
            by_term, by_field = {}, Counter()
            for (name, term), by_id in truth.items():
                if id_ in by_id:
                    by_term[labels[name, term]] = by_id[id_]
                    by_field[name] += by_id[id_]
            assert shares == pytest.approx(by_term, rel=TOLERANCE, abs=0)
            assert field_shares == pytest.approx(dict(by_field), rel=TOLERANCE, abs=0)
            for each in (shares, field_shares):
                assert sum(each.values()) == pytest.approx(score, rel=TOLERANCE, abs=0)


def check_refusals(client, corpus):
    """A clause that the index cannot honour is an error, and is never ignored."""
    if not (corpus.has_text and corpus.positions):
        for clause in ("must", "must_not"):
            with pytest.raises(InvalidQueryError, match=r"[Bb]uild"):
                client.search(Query(**{clause: [f"{word(0)} {word(1)}"]}), synonyms=False)
    no_text = {name: 0 for name, kind in corpus.kinds.items() if kind == "text"}
    with pytest.raises(InvalidQueryError, match="min_match"):
        client.search(Query(vector={word(0): 1}, min_match=1), boosts=no_text)


def check_promises(case, tally=None):
    with tempfile.TemporaryDirectory() as scratch:
        trial = Trial(case, scratch, tally)
        trial.build(trial.documents.values(), trial.plain)
        trial.build_varied()
        scan, batches = trial.scan(), [trial.batch() for _ in range(3)]
        with Client.open(trial.plain) as plain:
            answers = [trial.rankings(plain, scan, *batch) for batch in batches]
        with simd_path(case.simd), opened(trial.folder, case.remote, case.seed) as client:
            depths = ((1, 100), (3, case.size + 5), (10,))
            for (queries, options), rankings, each in zip(batches, answers, depths, strict=True):
                trial.check(client, scan, queries, rankings, options, each)
            check_thresholds(trial.folder, case.shards, queries, rankings, **options)
            check_refusals(client, trial.corpus)


def assert_clauses_mattered(tally):
    """Each kind of clause must often remove some hits but not all, and sometimes all or none."""
    for name in ("must", "must_not", "min_match", "phrase"):
        none, some, every = (tally[name, outcome] for outcome in ("none", "some", "all"))
        assert none and every and some >= 0.25 * (none + some + every), tally


def test_promises_hold():
    tally = Counter()

    @settings(max_examples=12)
    @given(cases(st.one_of(st.integers(300, 2500), st.sampled_from(EDGES), st.integers(2, 12))))
    @example(Case(1, 1500, fields=(), shards=7, remote=True))
    @example(Case(2, 600, fields=("sparse", "vector"), shards=2))
    @example(Case(3, 600, fields=("aliases", "title"), positions=False))
    def run(case):
        check_promises(case, tally)

    run()
    assert_clauses_mattered(tally)


class History(Trial):
    """Each step changes both the index, through the writer, and what it should hold."""

    def add(self, writer):
        """Some ids are new and some are replaced. Lengths vary, so that each field's mean moves."""
        numbers = self.random.sample(range(1, 900), self.random.choice((1, 40, 40, 300)))
        documents = self.corpus.documents(map(id_of, numbers), self.random.choice((1, 1, 8)))
        writer.add(documents)
        self.documents |= {document["id"]: document for document in documents}

    def delete(self, writer):
        ids = [id_ for id_ in self.documents if id_ != FILTER_ANCHOR["id"]]
        gone = self.random.sample(ids, round(len(ids) * self.random.choice((0.02, 0.3, 0.3, 0.9))))
        self._delete(writer, gone)

    def empty_a_field(self, writer):
        name = self.random.choice(self.corpus.names)
        self._delete(writer, [i for i, d in self.documents.items() if value_of(d, name)])

    def _delete(self, writer, ids):
        assert writer.delete(ids) == len(ids)
        for id_ in ids:
            del self.documents[id_]

    def set_synonyms(self, writer):
        if self.corpus.has_text:
            self.synonyms = self.corpus.synonyms()
            assert writer.set_synonyms(self.synonyms) == len(self.synonyms)

    def compact(self, writer):
        writer.compact()

    def commit(self, writer, client):
        generation = writer.commit().generation
        eventually(lambda: client.search({}).generation == generation)
        manifest = (place := place_at(self.folder)).current()
        for shard in range(self.case.shards):
            check_shard(place, manifest, shard)
        self.tally["several parts"] += len(manifest.parts) > self.case.shards
        scan, (queries, options) = self.scan(), self.batch()
        rankings = self.rankings(client, scan, queries, options)
        self.check(client, scan, queries, rankings, options, [self.random.choice((1, 3, 10, 100))])
        return queries, rankings, options

    def compare_with_a_fresh_build(self, queries, rankings, options):
        """The build starts with a complete document, in case a field has since been emptied."""
        self.build([*self.documents.values(), self.corpus.complete_document("extra")], self.plain)
        with Writer(self.plain) as writer:
            writer.delete(["extra"])
        with Client.open(self.plain) as fresh:
            check_exact(fresh, queries, rankings, len(self.documents), **options)


STEPS = ("add", "add", "add", "delete", "set_synonyms", "compact", "empty_a_field")


def commit_each(history, case, commits):
    """Takes each commit's steps and checks the outcome. Returns what the last check searched."""
    with (
        opened(history.folder, case.remote, case.seed) as client,
        Writer(history.folder) as writer,
    ):
        for steps in commits:
            for step in steps:
                getattr(history, step)(writer)
            searched = history.commit(writer, client)
    return searched


def check_history(case, commits, tally=None):
    with tempfile.TemporaryDirectory() as scratch, simd_path(case.simd):
        history = History(case, scratch, tally)
        history.build_varied()
        queries, rankings, options = commit_each(history, case, commits)
        check_thresholds(history.folder, case.shards, queries, rankings, **options)
        history.compare_with_a_fresh_build(queries, rankings, options)


def test_promises_hold_through_updates():
    tally, commit = Counter(), st.lists(st.sampled_from(STEPS), min_size=1, max_size=3)
    every_step = [["add"], ["add", "delete"], ["set_synonyms"], ["empty_a_field"], ["compact"]]

    @settings(max_examples=6)
    @given(cases(st.sampled_from([600, 30, 2])), st.lists(commit, min_size=2, max_size=4))
    @example(Case(1, 600, shards=2, remote=True), every_step)
    def run(case, commits):
        check_history(case, commits, tally)

    run()
    assert_clauses_mattered(tally)
    assert tally["several parts"]


def test_promises_hold_in_a_part_of_several_windows(tmp_path):
    """Common words have rows, the others have lists, and a topic fills a stretch of the part."""
    case = Case(5, 2 * WINDOW + 5001, ("title", "text", "vector"), vocabulary=8000)
    history = History(case, tmp_path, with_metadata=False, presence=[0.6])
    history.synonyms = [f"{word(4)}, {word(2000)} {word(2001)}, {word(4090)}"]
    history.build_varied()
    with Writer(history.folder) as writer:
        writer.delete(gone := [id_of(number) for number in range(2, case.size, 11)])
    for id_ in gone:
        del history.documents[id_]
    assert place_at(history.folder).current().parts[0].documents > 2 * WINDOW
    common, usual, rare = ([word(2000 * t + rank) for t in range(4)] for rank in (0, 20, 700))
    broad, narrow = " ".join(common), " ".join(usual + rare)
    queries = [
        Query(broad, must=["the"]),
        Query(broad, must=[rare[1]]),
        Query(broad, must_not=[rare[0]]),
        Query(narrow, must=[common[3], usual[3]]),
        Query(narrow, {common[1]: 0.1}, must=["of", "in"], must_not=[common[0], usual[1]]),
        Query(broad, must=[f"{common[2]} {common[2]} {word(4001)}"]),
        Query(narrow, must=[f"{usual[0]} {common[0]}"]),
        Query(narrow, must_not=["of the", *(f"{each} {each}" for each in common)]),
        Query(f"{word(4)} {narrow}", must=[f"{word(4)} the"]),
        Query(f"{common[2]} {rare[2]}", min_match="all"),
        Query(" ".join(word(2000 * t + n) for t in range(4) for n in range(2, 8)), min_match=4),
        Query(f"{broad} {narrow}", must=[usual[2]], min_match=3),
    ]
    scan, some_ids = history.scan(), [id_of(number) for number in range(0, case.size, 997)]
    with Client.open(history.folder) as client:
        options = {"boosts": {"title": 3}}
        rankings = history.rankings(client, scan, queries, options)
        assert all(rankings) and min(map(len, rankings)) < 50 < 20_000 < max(map(len, rankings))
        history.check(client, scan, queries, rankings, options, (1, 100))
        for filter_ in ({"id": {"$in": some_ids}}, {"id": {"$lt": "B"}}):
            options["filter"] = filter_
            rankings = history.rankings(client, scan, queries, options)
            check_exact(client, queries, rankings, 10, **options)


def forget_the_longest_synonyms(monkeypatch):
    real = engine_synonyms.Synonyms._spans

    def word_by_word(self, words, deadline):
        return (span for each in words for span in real(self, [each], deadline))

    monkeypatch.setattr(engine_synonyms.Synonyms, "_spans", word_by_word)


def split_the_phrases(monkeypatch):
    real = Client.search_batch

    def with_words_alone(self, queries, *arguments, **options):
        loose = [replace(query, must=" ".join(query.must).split()) for query in queries]
        return real(self, loose, *arguments, **options)

    monkeypatch.setattr(Client, "search_batch", with_words_alone)


def test_each_of_these_faults_breaks_them():
    case = Case(seed=1, size=1000, vocabulary=6)
    check_promises(case)
    for add_fault in (lower_the_bounds, forget_the_longest_synonyms, split_the_phrases):
        with pytest.MonkeyPatch.context() as monkeypatch:
            add_fault(monkeypatch)
            with pytest.raises(AssertionError):
                check_promises(case)
