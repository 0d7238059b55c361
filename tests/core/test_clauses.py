"""Clauses on real words. The property tests hold them against a scan, on made-up ones."""

import numpy as np
import pytest

from asc_client import Client, InvalidQueryError, Query
from asc_core import ALGORITHMS, CorruptIndexError, Options, Writer, build, open_shard
from asc_core.analysis import Analyser
from asc_core.deadlines import deadline_after
from asc_core.storage.positions_writer import PositionsWriter
from support.commands import invoke

TEXTS = {
    "in": "A change in control of the company",
    "of": "Any change of control, pro forma",
    "apart": "control will change in time",
    "node": "senior node.js developer",
    "nodejs": "senior nodejs developer",
    "spaced": "senior node js developer",
    "wrapped": "the consoli-\ndated balance of long- \r\n term debt",
    "camel": "a YouTube video",
    "lower": "a youtube video",
    "it": "is it in the budget",
    "IT": "the IT budget",
    "code": "call getInvoiceTotal on an RTX 4090",
    "vitamin": "vitamin A",
    "peking": "北京\r\n大学",
    "p53": "p53 binds",
    "p21": "p21 binds 53 sites",
    "tokyo": "東京都の大学",
    "kyoto": "東京。京都",
    "hamlet": "To be, or not to be, that is the question",
}
EVERYTHING = " ".join(TEXTS.values())


def index(folder, **options):
    build([{"id": id_, "text": text} for id_, text in TEXTS.items()], folder, **options)
    return Client.open(folder)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    return index(tmp_path_factory.mktemp("index"), shards=2)


@pytest.mark.parametrize(
    ("clause", "ids"),
    [
        ("change in control", "in"),
        ("Changes OF controls", "of"),
        ("control change", ""),
        ("senior nodejs developer", "node nodejs"),
        ("senior node.js developer", "node nodejs spaced"),
        ("consolidated balance", "wrapped"),
        ("long-term debt", "wrapped"),
        ("youtube video", "camel lower"),
        ("YouTube video", "camel lower"),
        ("IT", "IT"),
        ("it", "it IT"),
        ("it budget", "IT"),
        ("p53", "p53"),
        ("InvoiceTotal", "code"),
        ("rtx4090", "code"),
        ("北京大学", "peking"),
        ("東京都", "tokyo"),
        ("京都", "tokyo kyoto"),
        ("都", "tokyo kyoto"),
        ("not to be", "hamlet"),
        ("to be to", ""),
    ],
)
def test_a_clause_divides_the_documents(client, clause, ids):
    every = set(client.search(EVERYTHING, 99).ids)
    for algorithm in ALGORITHMS:
        queries = [Query(clause, must=[clause]), Query(EVERYTHING, must_not=clause)]
        having, lacking = client.search_batch(queries, 99, algorithm=algorithm)
        assert set(having.ids) == set(ids.split()) == every - set(lacking.ids)


@pytest.mark.parametrize(
    ("text", "least", "ids"),
    [
        ("p53 binds", "all", "p53"),
        ("IT budget", "all", "IT"),
        ("IT HR", 1, "IT"),
        ("THE TIME", "all", "apart"),
        ("InvoiceTotal RTX4090", "all", "code"),
        ("the change in time", "all", "apart"),
        ("long-term debt video", 2, "wrapped"),
        ("change change control forma", 3, "of"),
        ("change control", 3, ""),
        ("to be", "all", "hamlet"),
        ("東京都", "all", "tokyo kyoto"),
    ],
)
def test_min_match_counts_the_words_that_a_reader_sees(client, text, least, ids):
    assert set(client.search(Query(text, min_match=least)).ids) == set(ids.split())


def test_a_lone_capital_is_a_name(client):
    assert set(client.search(Query.parse("vitamin video -A")).ids) == {"camel", "lower"}


@pytest.mark.parametrize("text", ["東京都", "U.S.-based"])
def test_analysis_stops_at_the_deadline(text):
    for analyse in (Analyser().terms, Analyser().query_words):
        with pytest.raises(TimeoutError):
            analyse(text, deadline_after(1e-9))


def test_a_plain_string_is_plain_text(client):
    plain = client.search("change control pro forma")
    assert client.search('+change "control" NOT -"pro forma"') == plain and len(plain) == 3


def test_clauses_never_score(client):
    result = client.search(Query("company", must=["change in control"]))
    assert result.scores == client.search("company").scores
    assert not client.search(Query(must=["company"]))


def test_a_phrase_across_stretches_of_a_long_document(tmp_path):
    """The search reads positions 240 at a time, from the first that a phrase could start at."""
    rows = [{"id": n, "text": f"red {'x ' * n}red node.js fox"} for n in range(230, 250)]
    build([*rows, {"id": "no", "text": f"red nodejs {'x ' * 238}fox"}], tmp_path)
    result = Client.open(tmp_path).search(Query("fox", must=["red nodejs fox"]), 99)
    assert result.ids == [str(n) for n in range(230, 250)]


def test_a_term_that_occurs_more_often_than_16_bits_count(tmp_path):
    texts = ["red " * 70_000 + "fox", "fox red", "red fox"]
    build([{"id": n, "text": text} for n, text in enumerate(texts)], tmp_path)
    assert set(Client.open(tmp_path).search(Query.parse('"red fox"')).ids) == {"0", "2"}


def test_a_phrase_stops_at_its_deadline(tmp_path):
    build([{"id": 0, "text": "red " * 2_000_000 + "hen fox"}], tmp_path)
    query = Query("fox", must=["red " * 4000 + "fox"])  # many seconds of work
    shard = open_shard(tmp_path, 0)
    with pytest.raises(TimeoutError):
        shard.search(query, 1, 0, Options(), 0.1)


@pytest.mark.parametrize("options", [{}, {"tokeniser": "lucene", "stemmer": "porter"}])
def test_positions_change_no_score(options, tmp_path):
    texts = ["change in control", "ones and being", "senior developer of the budget"]
    with_them = index(tmp_path / "with", **options)
    without = index(tmp_path / "without", positions=False, **options)
    assert with_them.search_batch(texts) == without.search_batch(texts)
    assert with_them.search(Query.parse('"change in control"')).ids == ["in"]
    assert not list((tmp_path / "without").glob("*.positions"))


def test_without_positions_a_word_works_and_a_phrase_says_how_to_rebuild(tmp_path):
    client = index(tmp_path, positions=False)
    assert client.search(Query("senior", must=["node.js"], must_not=["js"])).ids == ["nodejs"]
    assert client.search(Query("東京", must=["大学"], min_match=1)).ids == ["tokyo"]
    for clauses in ({"must": ["change in"]}, {"must_not": ["pro forma"]}):
        with pytest.raises(InvalidQueryError, match=r"no positions.*--overwrite.*--no-positions"):
            client.search(Query("change", **clauses))


def test_a_stop_word_that_the_index_left_out_is_no_silent_miss(tmp_path):
    client = index(tmp_path, positions=False, tokeniser="lucene")
    with pytest.raises(InvalidQueryError, match="'the' is a stop word"):
        client.search(Query("change", must=["the"]))


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        (Query("change", must=["?!"]), r"the clause '\?!' has no word"),
        (Query("change", must=["red fox " * 5001]), "more than 10,000 terms"),
    ],
)
def test_a_bad_clause_is_named(client, query, cause):
    with pytest.raises(InvalidQueryError, match=cause) as raised:
        client.search_batch(["change", query])
    assert raised.value.query_index == 1


def test_an_index_of_vectors_says_how_to_get_clauses(tmp_path):
    build([{"id": 1, "text": "rates", "vector": {"rate": 1}}], tmp_path)
    with pytest.raises(InvalidQueryError, match="--search-field text --search-field vector"):
        Client.open(tmp_path).search(Query(vector={"rate": 1}, must=["rate"]))


def test_damaged_positions_fail_the_check_and_any_merge(tmp_path, monkeypatch):
    class Damaging(PositionsWriter):
        def finish(self):
            blocks = b"".join((arrays := super().finish())["blocks"].pieces())
            return arrays | {"blocks": np.frombuffer(blocks[:40], np.uint8)}

    monkeypatch.setattr("asc_core.indexing.part.PositionsWriter", Damaging)
    index(tmp_path)
    monkeypatch.undo()
    assert "damaged positions" in invoke("check", tmp_path, status=1).output
    with pytest.raises(CorruptIndexError, match="damaged positions"), Writer(tmp_path) as writer:
        writer.delete("in")
        writer.compact()
