"""Collapsing, counts, facets and offsets, against the full list of an independent scan."""

import asyncio
import json
import tempfile
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path
from unittest.mock import AsyncMock

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from asc_client import AsyncClient, Client, Query, gathering, merge
from asc_core import ALGORITHMS, Writer, open_shard
from asc_core.storage.locate import place_at
from support.daemons import served
from support.field_corpora import id_of, word
from support.fleet import addresses
from support.page_corpora import ANCHOR, ODD_FIELDS, PLAIN_FIELDS, PageCorpus
from support.page_promises import Truth, check_copies
from support.page_scan import PageScan
from support.promises import APPROXIMATIONS, BUDGETS, EDGES, opened, simd_path
from support.scan import assert_is_full_ranking, hits, scan
from test_field_promises import STEPS, WINDOW, Case, History, cases, commit_each

FANOUTS = (None, "quota", "chain", "broadcast")
METHODS = (*({"algorithm": name} for name in ALGORITHMS), {}, {}, *APPROXIMATIONS, *BUDGETS)
DEPTHS = (1, 2, 3, 10, 10, 63, 64, 65, 200)  # the collector changes its method at 64
OFFSETS = (0, 0, 0, 0, 1, 3, 10, 54, 64, 10_000)


class PageTrial(History):
    def __init__(self, case, scratch, tally=None, **document_options):
        super().__init__(replace(case, size=2), scratch, tally)
        self.corpus = PageCorpus(
            case.seed, case.fields, case.vocabulary, case.weights, case.positions
        )
        drawn = self.corpus.documents(map(id_of, range(2, case.size)), **document_options)
        self.documents |= {document["id"]: document for document in (ANCHOR, *drawn)}
        self.documents["1"]["metadata"] |= {"one": 0, "few": 0}
        self.fields = PLAIN_FIELDS + ODD_FIELDS * document_options.get("with_metadata", True)

    def page_options(self):
        random, options = self.random, {}
        if random.random() < 0.75:
            options["collapse"] = random.choice(self.fields)
        if random.random() < 0.4:
            options["facets"] = random.sample(self.fields, random.choice((1, 1, 3)))
            options["facet_size"] = random.choice((None, None, 1, 2, 5, 1000))
        if random.random() < 0.15:
            options["fields"] = random.choice((["text"], ["metadata", "text"]))
        offset, fanout = random.choice(OFFSETS), random.choice(FANOUTS)
        return options | {"count": random.random() < 0.5, "offset": offset, "fanout": fanout}

    def check(self, client, scan, queries, rankings, options, depths=()):
        """Each method gets its own draw of k and of the page's options."""
        page_scan = PageScan(self.documents.values())
        truths = [Truth(page_scan, hits(ranking)) for ranking in rankings]
        for method in METHODS:
            k, chosen = (
                self.random.choice([*DEPTHS, *depths]),
                options | method | self.page_options(),
            )
            results = client.search_batch(queries, k, **chosen)
            results[0] = client.search(queries[0], k, **chosen)  # which has a shorter way
            check_copies(results[-1])
            for query, result, truth in zip(queries, results, truths, strict=True):
                try:
                    truth.check(result, k, chosen)
                except AssertionError as error:
                    error.add_note(f"{query}, with k={k} and {chosen}")
                    raise
                self._count_edges(result, truth, k, chosen)
        self._check_shares(client, queries, options)

    def _check_shares(self, client, queries, options):
        """The shares of a hit do not depend on its page. Other tests hold them against the scan."""
        page = {"collapse": self.random.choice(self.fields), "fanout": self.random.choice(FANOUTS)}
        for query in queries[:3]:
            result = client.search(query, 4, offset=2, explain=True, **page, **options)
            only_these = options | {"filter": {"id": {"$in": result.ids}}}
            alone = client.search(query, 4, explain=True, **only_these)
            assert (hits(result), result.explanation) == (hits(alone), alone.explanation)

    def _count_edges(self, result, truth, k, options):
        groups = truth.collapsed(options.get("collapse"))
        edges = {
            "fewer groups than k": len(groups) < k < len(truth.ranking),
            "a group fills the top": 1 < k <= len(groups) and groups[1] not in truth.ranking[:k],
            "deep and collapsed": len(result) >= 64 and len(groups) < len(truth.ranking),
            "tie at the cut": len(groups) > k and groups[k - 1][1] == groups[k][1],
            "past the end": 0 < len(groups) <= options["offset"],
            "a wrong approximate page": hits(result) != truth.page(k, options),
            "True beside 1": any(not isinstance(each, dict) for each in result.facets.values()),
        }
        self.tally.update({("edge", name): int(is_met) for name, is_met in edges.items()})

    def check_a_batch(self, client):
        queries, options = self.batch()
        rankings = self.rankings(client, self.scan(), queries, options)
        self.check(client, None, queries, rankings, options)


def assert_edges_were_met(tally):
    edges = {key[1]: count for key, count in tally.items() if key[0] == "edge"}
    assert edges and min(edges.values()) >= 5, edges


def check_pages(case, tally=None):
    with tempfile.TemporaryDirectory() as scratch, simd_path(case.simd):
        trial = PageTrial(case, scratch, tally)
        trial.build_varied()
        with opened(trial.folder, case.remote, case.seed) as client:
            for _ in range(2):
                trial.check_a_batch(client)


def test_pages_are_those_of_the_scan():
    tally = Counter()

    @settings(max_examples=4)
    @given(cases(st.one_of(st.integers(300, 2500), st.sampled_from(EDGES), st.integers(2, 12))))
    @example(Case(1, 1000, fields=(), shards=7, remote=True))
    @example(Case(2, 1500, fields=("vector",), weights="ties", vocabulary=6, shards=3))
    @example(Case(3, 400, remote=True))
    def run(case):
        check_pages(case, tally)

    run()
    assert_edges_were_met(tally)


@pytest.mark.parametrize("remote", [False, True])
def test_pages_hold_when_the_shards_are_asked_again(monkeypatch, remote):
    """With such small margins, most deep pages and many facets need another round."""
    for name, value in {"MOST_WASTED_DETAILS": 0, "FACET_SURPLUS": 1, "FACET_EXTRA": 1}.items():
        monkeypatch.setattr(gathering, name, value)
    monkeypatch.setattr(gathering, "_ask_again", ask_again := AsyncMock(wraps=gathering._ask_again))
    check_pages(Case(6, 700, fields=(), vocabulary=12, shards=3, remote=remote))
    asked = [call.args[-1] for call in ask_again.call_args_list]
    assert any(each.facets for each in asked) and any(each.fields or each.explain for each in asked)


def test_pages_hold_through_updates():
    tally, commit = Counter(), st.lists(st.sampled_from(STEPS), min_size=1, max_size=3)

    @settings(max_examples=2)
    @given(cases(st.sampled_from([600, 30, 2])), st.lists(commit, min_size=2, max_size=3))
    @example(Case(1, 500, shards=2, remote=True), [["add"], ["add", "delete"], ["compact"]])
    @example(Case(2, 900, ("vector",), weights="ties"), [["add"], ["add", "delete"]])
    def run(case, commits):
        with tempfile.TemporaryDirectory() as scratch, simd_path(case.simd):
            trial = PageTrial(case, scratch, tally)
            trial.build_varied()
            commit_each(trial, case, commits)

    run()
    assert_edges_were_met(tally)
    assert tally["several parts"]


def test_pages_hold_in_a_part_of_two_windows(tmp_path):
    """Common words have rows, the others have lists, and a narrow clause lists its octets."""
    case = Case(5, WINDOW + 2001, ("text",), vocabulary=8000)
    trial = PageTrial(case, tmp_path, with_metadata=False, presence=[1])
    trial.synonyms = []
    trial.build_varied()
    with Writer(trial.folder) as writer:
        trial._delete(writer, [id_of(number) for number in range(2, case.size, 11)])
        trial.add(writer)
    assert place_at(trial.folder).current().parts[0].documents > WINDOW
    common, usual, rare = ([word(2000 * t + rank) for t in range(4)] for rank in (0, 20, 300))
    broad, narrow = " ".join(common), " ".join(usual + rare)
    queries = [
        Query(f"{broad} {narrow}"),
        Query(narrow),
        Query(broad, must=[rare[1]]),
        Query(narrow, must=["the"], must_not=[f"{each} {each}" for each in common]),
        Query(broad, must=[f"of {common[3]}"]),
    ]
    field_scan, some_ids = trial.scan(), [id_of(number) for number in range(0, case.size, 997)]
    with Client.open(trial.folder) as client:
        for options in ({}, {"filter": {"id": {"$in": some_ids}}}):
            rankings = trial.rankings(client, field_scan, queries, options)
            assert len(rankings[0]) > (10 if options else 20_000)
            totals = client.search_batch(queries, count=True, **options)
            assert [each.count for each in totals] == list(map(len, rankings))
            trial.check(client, None, queries, rankings, options)


@pytest.mark.parametrize("kind", ["text", "vectors"])
def test_pages_of_an_index_of_format_1(kind):
    folder = Path(__file__).parent / "data/format-1" / kind
    documents = list(map(json.loads, folder.with_suffix(".jsonl").read_text("utf-8").splitlines()))
    query, fields = "w1 w3" if kind == "text" else {"w1": 1, "w3": 2}, ["at", "tags", "n", "flag"]
    with Client.open(folder) as client:
        assert_is_full_ranking(ranking := client.search(query, 1000), scan(documents, query))
        truth = Truth(PageScan(documents), hits(ranking))
        for field, fanout in product(fields, FANOUTS):
            options = {"collapse": field, "count": True, "facets": fields, "offset": 2}
            truth.check(client.search(query, 20, fanout=fanout, **options), 20, options)


@pytest.fixture(scope="module")
def three_shards(tmp_path_factory):
    """Its folder, a broad query, and what that must return."""
    trial = PageTrial(Case(4, 900, fields=(), shards=3), tmp_path_factory.mktemp("pages"))
    trial.build_varied()
    query = Query(f"{word(0)} {word(11)}")
    with Client.open(trial.folder) as client:
        (ranking,) = trial.rankings(client, trial.scan(), [query], {})
    return trial.folder, query, Truth(PageScan(trial.documents.values()), hits(ranking))


EVERYTHING = {"collapse": "odd", "count": True, "facets": ["odd", "sets"], "offset": 5}


def test_the_async_client_gives_the_same_pages(three_shards):
    folder, query, truth = three_shards

    async def ask(client):
        async with client:
            return [
                await client.search(query, **EVERYTHING),
                *await client.search_batch([query] * 150, **EVERYTHING),  # merged off the loop
            ]

    with served(folder) as daemons:
        for client in (AsyncClient.open(folder), AsyncClient.connect(daemons)):
            first, *rest = asyncio.run(ask(client))
            truth.check(first, 10, EVERYTHING)
            assert rest == [first] * 150


def test_a_partial_page_covers_the_shards_that_answered(three_shards, fleet):
    folder, query, whole = three_shards
    lost = set(open_shard(folder, 1).search(query, 1000).ids)
    truth = Truth(whole.scan, [hit for hit in whole.ranking if hit[0] not in lost])
    nodes = [fleet.start(folder, shard) for shard in range(3)]
    with Client.connect(addresses(*nodes), allow_partial=True) as client:
        nodes[1].stop()
        for fanout in FANOUTS:
            result = client.search(query, fanout=fanout, **EVERYTHING)
            assert lost and result.missing_shards == (1,) and not result.exact
            assert hits(result) == truth.page(10, EVERYTHING)
            truth.check(result, 10, EVERYTHING)
            check_copies(result)


def test_a_shard_that_is_lost_before_the_details_is_named(three_shards, fleet, monkeypatch):
    folder, query, truth = three_shards
    lost = set(open_shard(folder, 1).search(query, 1000).ids)
    nodes, options = [fleet.start(folder, n) for n in range(3)], {"collapse": "odd", "offset": 21}

    async def lose_and_ask(*arguments, ask=gathering._ask_again):
        nodes[1].stop()
        return await ask(*arguments)

    monkeypatch.setattr(gathering, "MOST_WASTED_DETAILS", 0)
    monkeypatch.setattr(gathering, "_ask_again", lose_and_ask)
    with Client.connect(addresses(*nodes), allow_partial=True) as client:
        result = client.search(query, 20, highlight=True, **options)
    kept = [hit for hit in truth.page(20, options) if hit[0] not in lost]
    assert hits(result) == kept and result.missing_shards == (1,) and not result.exact
    assert 0 < len(kept) == len(result.groups) == len(result.snippets) < 20


def merge_without_groups(monkeypatch):
    monkeypatch.setattr(merge.Merge, "_best_of_groups", lambda self: list(self._hits))


def sum_only_the_largest_counts(monkeypatch):
    real = merge.summed

    def summed(field, facets, size, listed):
        return real(field, [dict(list(facet.items())[:size]) for facet in facets], size)

    monkeypatch.setattr(merge, "summed", summed)


def claim_to_be_exact(monkeypatch):
    monkeypatch.setattr(merge, "_missed_bound", lambda result: 0.0)


def test_each_of_these_faults_breaks_them():
    case = Case(seed=1, size=600, fields=(), vocabulary=6, shards=3)
    check_pages(case)
    for add_fault in (merge_without_groups, sum_only_the_largest_counts, claim_to_be_exact):
        with pytest.MonkeyPatch.context() as monkeypatch:
            add_fault(monkeypatch)
            with pytest.raises(AssertionError):
                check_pages(case)
