"""Snippets: what is marked, which passage is shown, and that no shortcut changes either."""

import json
import lzma
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, product
from math import log1p
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asc_client import Client, InvalidQueryError, Query
from asc_core import CorruptIndexError, Writer, build
from asc_core.analysis import Analyser, analysis_of
from asc_core.analysis.places import placed_words
from asc_core.analysis.stemmers import ADDED_LETTERS, MOST_ADDED_LETTERS, STEMMERS, stemmer
from asc_core.storage import fields, fields_writer

WHOLE = 100_000  # a snippet length that takes in all of these texts


def index_of(folder, texts, **options):
    records = [each if isinstance(each, dict) else {"text": each} for each in texts]
    build([{"id": str(n), **each} for n, each in enumerate(records)], folder, **options)
    return Client.open(folder)


def starred(text, matches):
    for start, end in reversed(matches):
        text = f"{text[:start]}*{text[start:end]}*{text[end:]}"
    return text


def shown(client, query, **options):
    hits = client.search(query, k=1000, highlight=True, **options)
    return {int(hit.id): starred(hit.snippet.text, hit.snippet.matches) for hit in hits}


MARKED = [
    ("C++", "C and *C++*, C#"),
    ("3.2.1 25000", "1.2.3 or *3.2.1*: $*25,000*."),
    ("invoice", "call *getInvoiceTotal*()"),
    ("term nodejs", "long-*term* *node.js*"),
    ("AT&T US", "T, *AT&T* and *U.S*. law"),
    ("IT cafe", "it is *IT* at a *café*"),
    ("consolidated", "a *consoli-\ndated* sheet"),
    ("to be", "*To* *be*, or not"),
    ("the dying", "😀 the \U0001d431 *dies*"),
    ("resume office", "(*re\u0301sume\u0301*) ﬁne-*oﬃces*™"),
    ("strasse revenue", "“*Straße*” *revenue*¹-growth"),
    ("東京都 猫", "ｶﾞ、*東京\n都*に住む*猫*。京"),
    ("한국", "\u1100\u1161*\u1112\u1161\u11ab\u1100\u116e\u11a8*어"),
    (Query.parse('+"change in control"'), "in *control*: a *Change, in controls* in"),
    (Query("rates", must=["swap"], must_not=["pro forma"]), "pro *swaps* of *rates*"),
    (Query("hire", must=["node.js developer"]), "*hire* a *node js developer*, a developer"),
    ("1", "notes\xb9-*1*"),
    ("swap", "10\u0e33 *swap*"),
    ("capex", "*capital* *spending*"),
]


def test_what_matched_is_marked(tmp_path):
    texts = [marked.replace("*", "") for _, marked in MARKED]
    client = index_of(tmp_path, texts, synonyms=["capex, capital spending"])
    for number, (query, marked) in enumerate(MARKED):
        assert shown(client, query)[number] == marked
    assert shown(client, "capex capital", synonyms=False)[len(texts) - 1] == "*capital* spending"


FRAGMENTS = [
    *"the IT it A Cats running skies dying NASA Tube U.S 1 25 000 19th C x net rate 's".split(),
    *"É ß İ ﬁ 東 京 的 カ ｶﾞ か 한 ㄱ กิ ก ำ می ¹ ½ ™ 😀 я".split(),
    *"--/_.,,&'+#\"(?\n\n\t\xad\u200c\u0301\u3099\u0640\u2019\u3002\uff0c\u2010\xa0\u1161",
    *["_東", "-\n", "- \r\n ", "z" * 111, *" " * 9],
]


def joined(spans):
    union = []
    for start, end in sorted(spans):
        if union and start <= union[-1][1]:
            start, end = union[-1][0], max(end, union.pop()[1])
        union.append((start, end))
    return union


def matches_in(analyser, text, terms):
    """From the whole text at once, with no sieve, chunks or lexicon."""
    placed = placed_words(analyser, text)
    assert [word for word, _ in placed] == analyser.words(analyser.unwrapped(text))
    return [
        (*span, token[0])
        for word, spans in placed
        for token, span in zip(word.tokens, spans, strict=True)
        if token[0] in terms
    ]


@pytest.mark.parametrize(
    ("tokeniser", "language", "revision"),
    [
        ("words", "english", 2),
        ("words", "french", 2),
        ("words", "english", 1),
        ("lucene", "porter", 1),
        ("spaces", "none", 1),
    ],
)
def test_the_shortcuts_equal_analysing_the_whole_text(
    tokeniser, language, revision, tmp_path, monkeypatch
):
    monkeypatch.setattr("asc_core.analysis.settings.LATEST_REVISIONS", {tokeniser: revision})
    pick = Random(0)
    texts = ["".join(pick.choices(FRAGMENTS, k=pick.randrange(1, 60))) for _ in range(300)]
    client = index_of(tmp_path, texts, tokeniser=tokeniser, stemmer=language)
    analyser, compared = Analyser(analysis_of(tokeniser, language)), []

    @settings(max_examples=40)
    @given(st.sampled_from(texts), st.integers(0, 40), st.integers(1, 12))
    def check(source, start, size):
        query = source[start % len(source) :][:size]
        terms = set(analyser.terms(query))
        for hit in client.search(query, k=40, highlight=True, snippet_length=WHOLE):
            text = texts[int(hit.id)]
            expected = joined(match[:2] for match in matches_in(analyser, text, terms))
            assert (hit.snippet.text, hit.snippet.matches) == (text, expected)
            assert expected
            compared.append(hit)

    check()
    assert len(compared) > 20


def test_the_sieve_is_right_about_the_stemmers():
    endings = "ies ying ied y ing ed bility bly ational ency izer ogist eed ly ivity 's".split()
    starts = ["".join(each) for n in (0, 1, 2, 3) for each in product("abdeiklsty", repeat=n)]
    for name, added in ADDED_LETTERS.items():
        stem_of = stemmer(name)
        for word in map("".join, product(starts, endings)):
            stem, cut = stem_of(word.lstrip("'")), -MOST_ADDED_LETTERS
            kept = stem[:cut] + stem[cut:].rstrip(added.decode()) or stem[:1]
            assert word.lstrip("'").startswith(kept)
    for name, pair in product(STEMMERS, ["東京", "かな", "한국", "กา"]):
        assert stemmer(name)(pair) == pair


def test_the_passage_is_the_best_on_any_shards_and_parts(tmp_path):
    pick, analyser, length = Random(1), Analyser(), 40
    words, odds = ["rates", "swap", "hedging", "yield", "other"], [300, 20, 2, 1, 400]
    sizes = [20, 50, 200] * 6 + [9000]
    texts = [" ".join(pick.choices(words, odds, k=size)) for size in sizes]
    client, query = index_of(tmp_path / "one", texts), "rate swaps hedge yields"
    terms = analyser.terms(query)
    counts = {term: sum(term in analyser.terms(text) for text in texts) for term in terms}
    rarity = {term: log1p((len(texts) - n + 0.5) / (n + 0.5)) for term, n in counts.items()}
    for hit in client.search(query, k=100, highlight=True, snippet_length=length):
        text = texts[int(hit.id)]
        found = matches_in(analyser, text, terms)
        windows = [
            [match for match in found[at : at + length] if match[1] <= first[0] + length]
            for at, first in enumerate(found)
        ]
        best = max(windows, key=lambda w: (sum(map(rarity.get, sorted({m[2] for m in w}))), len(w)))
        assert text[best[0][0] : best[-1][1]] in hit.snippet.text
        assert f" {hit.snippet.text} " in f" {text} " and len(hit.snippet.text) <= length
        assert hit.snippet.matches == [m[:2] for m in matches_in(analyser, hit.snippet.text, terms)]
    index_of(tmp_path / "many", texts[:9], shards=3)
    with Writer(tmp_path / "many") as writer:
        writer.add([{"id": str(n), "text": texts[n]} for n in range(9, len(texts))])
    many = Client.open(tmp_path / "many")
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(shown, [many] * 4, [query] * 4)) == [shown(client, query)] * 4


def test_phrases_sentences_and_tiny_passages(tmp_path):
    filler = "Nothing here. " * 30
    text = f"Control change, control change. {filler}So a change in control came. {filler}"
    client = index_of(tmp_path, [text, "e\u0301" * 9])
    phrase = Query.parse('+"change in control"')
    assert shown(client, phrase, snippet_length=40) == {0: "So a *change in control* came. Nothing"}
    assert shown(client, phrase, snippet_length=12) == {0: "*change in*"}
    assert shown(client, "e" * 9, snippet_length=3) == {1: "*e\u0301*"}


def test_the_field_that_matched_is_shown(tmp_path):
    records = [
        {"title": "Acme", "text": "acme text"},
        {"title": "The Acme", "text": "plain"},
        {"text": "plain", "metadata": {"Firm": {"names": ["Other", "Acme Inc"]}}},
        {"id": "acme", "text": "plain"},
    ]
    client = index_of(tmp_path, records, search_fields=["id", "title", "text", "firm.names"])
    hits = client.search("acme", highlight=True, fields=["title"])
    assert {h.id: (h.snippet.field, h.snippet.matches, h.snippet.title_matches) for h in hits} == {
        "0": ("text", [(0, 4)], [(0, 4)]),
        "1": ("title", [(4, 8)], [(4, 8)]),
        "2": ("firm.names", [(0, 4)], []),
        "acme": ("text", [], []),
    }
    hits = client.search("acme", highlight=True, boosts={"text": 0})
    assert {hit.id: hit.snippet.field for hit in hits}["0"] == "title"


def test_a_vectors_terms_are_marked_as_they_are_written(tmp_path):
    record = {"text": "Rate rates tokenizer tokens swaps", "vector": {"token": 1}}
    vector = {"\u2581rate": 1, "token": 1, "##izer": 1}
    alone = index_of(tmp_path / "alone", [record])
    assert shown(alone, vector) == {0: "*Rate* rates *tokenizer* tokens swaps"}
    both = index_of(tmp_path / "both", [record], search_fields=["text", "vector"])
    assert shown(both, Query("swap", vector)) == {0: "*Rate* rates *tokenizer* tokens *swaps*"}
    assert shown(both, Query("swap", vector), boosts={"text": 0}) == shown(alone, vector)


def test_a_match_at_the_end_of_a_long_text(tmp_path):
    fillers = ["hay stack ", "стог сена ", "干草堆\uff0c", "x", "ab.", "pin "]
    texts = [filler * (300_000 // len(filler)) + " needle." for filler in fillers]
    snippets = shown(index_of(tmp_path, [*texts, "x" * 224 * 50 + "needle"]), "needle pin")
    assert [snippets[n][-9:] for n in range(len(texts))] == ["*needle*."] * len(texts)
    assert snippets[len(texts)].endswith("*needle*")


def test_an_index_of_format_1():
    data = Path(__file__).parents[1] / "data/format-1"
    client = Client.open(data / "text")
    analyser = Analyser(client.topology.analysis)
    query = json.loads((data / "text.jsonl").read_text("utf-8").splitlines()[0])["text"]
    hits = client.search(query, highlight=True, snippet_length=WHOLE)
    assert any(hit.snippet.matches for hit in hits)
    for snippet in hits.snippets:
        found = matches_in(analyser, snippet.text, analyser.terms(query))
        assert snippet.matches == joined(match[:2] for match in found)


def test_real_articles(shared_data, tmp_path):
    with lzma.open(min(shared_data.glob("workloads/wikipedia/articles-*.xz"))) as lines:
        articles = [json.loads(line)["text"] for line in islice(lines, 200)]
    texts = [text[:WHOLE] for text in articles if len(text.split()) >= 30][::4]
    client, analyser, pick = index_of(tmp_path, texts), Analyser(), Random(2)
    for number, text in enumerate(texts):
        query = " ".join(pick.sample(text.split(), 30))
        hits = client.search(query, k=len(texts), highlight=True, snippet_length=WHOLE)
        found = matches_in(analyser, text, set(analyser.terms(query)))
        assert hits.snippets[hits.ids.index(str(number))].matches == joined(m[:2] for m in found)


def test_snippets_have_the_limit_of_stored_fields(tmp_path, monkeypatch):
    build([{"id": n, "text": "rate " * 20} for n in range(3)], tmp_path)
    monkeypatch.setattr("asc_contract.limits.MAX_ANSWER_CHARACTERS", 250)
    with Client.open(tmp_path) as client:
        assert len(client.search("rate", 2, highlight=True)) == 2
        with pytest.raises(InvalidQueryError, match="snippets exceed 250 characters"):
            client.search("rate", 3, highlight=True)


def test_a_passage_cuts_neither_a_number_nor_a_flag(tmp_path):
    for name, whole in {"number": "1,234,567.89", "flags": "\U0001f1ef\U0001f1f5" * 2}.items():
        client = index_of(tmp_path / name, [f"总额为{whole}元的营业收入达到{whole}元以上"])
        seen = set()
        for length in range(2, 45):
            (hit,) = client.search("收入", highlight=True, snippet_length=length)
            assert set(hit.snippet.text.replace(whole, "")).isdisjoint(whole), length
            seen.add(hit.snippet.text.count(whole))
        assert seen == {0, 1, 2}


def test_a_field_with_the_phrase_beats_a_field_with_another_word(tmp_path):
    client = index_of(tmp_path, [{"title": "Goodwill impairment", "text": "A test."}])
    assert shown(client, Query.parse('"goodwill impairment" test')) == {0: "*Goodwill impairment*"}
    assert shown(client, "goodwill impairment test") == {0: "A *test*."}


@pytest.mark.parametrize("stored", [b"no JSON", b'["cats"]'])
def test_damaged_metadata_is_named_as_damage(stored, tmp_path, monkeypatch):
    def write_damaged(values, *rest):
        fields.write_records([*values[:-1], stored], *rest)

    monkeypatch.setattr(fields_writer, "write_records", write_damaged)
    documents = [{"text": "dogs", "metadata": {"note": "cats"}}]
    with (
        index_of(tmp_path / "idx", documents, search_fields=["text", "note"]) as client,
        pytest.raises(CorruptIndexError, match="metadata is not a JSON object"),
    ):
        client.search("cats", highlight=True)
