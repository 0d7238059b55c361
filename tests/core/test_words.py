"""The default analyser: what a query finds, and what the index relies on."""

from hashlib import sha256
from random import Random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asc_client import Client, Query
from asc_contract.limits import MAX_TERM_BYTES
from asc_core import Writer, build
from asc_core.analysis import Analyser, analysis_of
from asc_core.analysis.stemmers import STEMMERS
from asc_core.analysis.words import MAX_SPAN, STOP_MARK

DEFAULT = Analyser()

# A query, the text that it must put first, and any near miss.
FIRST = [
    ("cafe", "café"),
    ("São", "Sao Paulo"),
    ("zentrix", "Zentrix™"),
    ("revenue", "revenue¹"),
    ("3.2.1", "version 3.2.1", "version 1.2.3"),
    ("5.2 percent", "5.2 percent", "2.5 percent"),
    ("25000", "$25,000"),
    ("C++", "C++ developer", "C developer"),
    ("C#", "C# developer", "C developer"),
    ("AT&T", "AT&T", "T"),
    ("IT", "IT budget", "HR budget"),
    ("IT budget", "IT budget", "budget it"),
    ("to be or not to be", "To be, or not to be"),
    ("2018", "FY2018"),
    ("10K", "Form 10-K"),
    ("nodejs", "node.js"),
    ("US tariffs", "U.S. tariffs", "EU tariffs"),
    ("invoice", "getInvoiceTotal"),
    ("consolidated", "consoli-\ndated"),
    ("depreciation", "depre\xadciation"),
    ("كتاب", "كِتَاب"),
    ("שלום", "שָׁלוֹם"),
    ("1402", "۱۴۰۲"),
    (".NET", ".NET runtime", "net"),
    ("vitamin A", "vitamin A and zinc", "vitamin D and zinc"),
]


def scores(folder, texts, queries):
    build([{"id": text.encode().hex(), "text": text} for text in sorted(texts)], folder)
    return [
        {bytes.fromhex(hit.id).decode(): hit.score for hit in result}
        for result in Client.open(folder).search_batch(queries, k=len(texts))
    ]


@pytest.mark.parametrize("rows", [FIRST, *([row] for row in FIRST)], ids=lambda rows: len(rows))
def test_a_query_puts_its_text_first(rows, tmp_path):
    texts = {text for row in rows for text in row[1:]}
    found = scores(tmp_path, texts, [row[0] for row in rows])
    for (query, text, *_), by_text in zip(rows, found, strict=True):
        assert by_text.pop(text, 0) > max(by_text.values(), default=0), query


def tokens_of(text, analyser=DEFAULT):
    position, tokens = 0, set()
    for word in analyser.words(analyser.unwrapped(text)):
        tokens |= {(term, position + start, position + end) for term, start, end in word.tokens}
        position += word.width
    return tokens


def finds(query, text, analyser=DEFAULT):
    return not {term for term, _, _ in tokens_of(text, analyser)}.isdisjoint(analyser.terms(query))


def has_phrase(text, phrase):
    tokens = tokens_of(text)
    reached = {start for _, start, _ in tokens}
    for word in DEFAULT.query_words(phrase):
        starts, reached = reached, set()
        for spelling in word.spellings:
            at = starts
            for wanted in spelling:
                at = {end for term, start, end in tokens if term == wanted and start in at}
            reached |= at
    return bool(reached)


def test_the_index_finds_the_phrases_that_the_tokens_spell(tmp_path):
    """Tokens of several positions, in texts of up to several stretches, through a merge."""
    random = Random(0)
    words = (
        "node js node.js nodejs NodeJS 10-K 10K 10 k e-mail email of U.S. US 東京都 京都".split()
    )
    texts = [" ".join(random.choices(words, k=random.choice([3, 20, 300]))) for _ in range(60)]
    rows = [{"id": n, "text": f"{text} fox"} for n, text in enumerate(texts)]
    build(rows[:30], tmp_path)
    with Writer(tmp_path) as writer:
        writer.add(rows[30:])
    client, found = Client.open(tmp_path), 0
    for _ in range(25):
        phrase = " ".join(random.choices(words, k=random.randint(2, 4)))
        expected = {str(n) for n, text in enumerate(texts) if has_phrase(text, phrase)}
        assert set(client.search(Query("fox", must=[phrase]), 99).ids) == expected, phrase
        found += len(expected)
    assert 100 < found < 1000


def pairs(table):
    return [tuple(pair.split("=")) for pair in table.replace("\n", " ").split(" ") if pair]


@pytest.mark.parametrize(
    ("one", "other"),
    pairs(
        """cafe=café cafe=cafe\u0301 Sao=São resumes=résumé strasse=Straße Lodz=Łódź
        Kobenhavn=København Dang=Đặng oeuvre=œuvre Hawaii=Hawai\u02bbi οδος=ΟΔΌΣ елка=ёлка
        احمد=أحمد كتاب=كتـــاب كتابي=کتابی צהל=צה"ל 25=२५ 3.7=٣\u066b\u0667 1234.50=1,234.50
        100000=1,00,000 25000=25\u202f000 5.2=5.2% m2=m² H2O=H₂O Acme=Acme® 1/2=½ 2018=2018¹
        3.2.1=v3.2.1 7=7\u20e3
        Q3=Q3'18 2018=FY2018 10Q=10-Q covid19=COVID-19 IL6=IL-6 nodejs=Node.js snakeCase=snake_case
        youtube=YouTube USA=U.S.A. r&d=R&D's f#=F# C++=C++17 file=\ufb01le"""
    ),
)
def test_spellings_that_find_each_other(one, other):
    assert finds(one, other)
    assert finds(other, one)


@pytest.mark.parametrize(
    ("query", "text"),
    pairs(
        """email=e-mail server=HTTPServer case=snake_case US=non-U.S.-based S&P=S&P500
        iphone=iPhone15 p53=p53-dependent smith=j.smith@example.com wiki=https://x.org/wiki?q
        C++=C/C++ IT=IT-related notepad=Notepad++ 猫=我的猫很好"""
    ),
)
def test_a_part_or_the_whole_is_found(query, text):
    assert finds(query, text)


@pytest.mark.parametrize(
    ("query", "text"),
    pairs(
        """C=C++ C#=C++ R&D=P&L rd=R&D 12=1-2 102=10² 11=1½ 5=5.2 1=0,002 123=1,2,3 29=e29b
        12=C6H12O6 phone=iPhone th=19th мои=мой कम=काम กน=กิน かき=がき IT=it IT=its p53=p21"""
    ),
)
def test_different_words_stay_apart(query, text):
    assert not finds(query, text)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("nodejs developer", "node.js developer"),
        ("node js developer", "node.js developer"),
        ("youtube video", "YouTube video"),
        ("youtube-GitHub link", "YouTube-github link"),
        ("it budget", "IT budget"),
        ("state of the art", "state-of-the-art"),
        ("consolidated balance", "consoli-\ndated balance"),
        ("consolidated balance", "consoli- \r\n  dated balance"),
        ("consolidated balance", "consoli\xad\ndated balance"),
        ("well established firm", "well-estab-\nlished firm"),
        ("long-term debt", "long-\nterm debt"),
        ("US based firm", "U.S.-based firm"),
        ("FY 2018 revenue grew", "FY2018 revenue¹ grew"),
        ("AbCd" * 9 + " x", "abcd" * 9 + " x"),
        ("東京都 tower", "東京都tower"),
    ],
)
def test_phrases_that_match_each_other(one, other):
    assert has_phrase(f"see {one} here", other)
    assert has_phrase(f"see {other} here", one)


def test_phrases_keep_their_order_and_stop_words():
    assert not has_phrase("change of control", "change in control")
    assert not has_phrase("node.js developer", "node developer")
    assert not has_phrase("東京都 tower", "東京 tower")


def test_a_compound_is_one_word_spelt_by_its_parts_and_then_whole():
    [word] = DEFAULT.query_words("node.js")
    assert set(word.tokens) == {("node", 0, 1), ("js", 1, 2), ("nodej", 0, 2)}
    assert word.spellings == (("node", "js"), ("nodej",))
    texts = ["state-of-the-art", "getInvoiceTotal", "U.S.", "IT", "東京都", "猫"]
    assert [sum(word.length for word in DEFAULT.words(text)) for text in texts] == [
        2,
        1,
        1,
        0,
        2,
        1,
    ]


@pytest.mark.parametrize(
    ("query", "terms"),
    [
        ("Who won NASA's long-term prize?", ["who", "won", "nasa", "long", "term", "prize"]),
        ("YouTube in the 1990s, p53", ["youtub", "you", "tube", "1990s", "p53"]),
        ("the IT budget", ["IT", "budget"]),
        ("THE IT BUDGET", ["budget"]),
        ("cats AND dogs NOT mice", ["cat", "dog", "mice"]),
        ("A class A share. A bond", ["class", "A", "share", "bond"]),
        ("TO BE", ["to" + STOP_MARK, "be" + STOP_MARK]),
        ("東京都。猫 iPhone手机15", ["東京", "京都", "猫", "iphon", "手机", "15"]),
        ("?! ", []),
    ],
)
def test_what_a_query_scores(query, terms):
    assert DEFAULT.terms(query) == terms


@pytest.mark.parametrize(
    ("stemmer", "query", "text"),
    [
        ("french", "aimer", "aimée"),
        ("french", "activite", "l'activité"),
        ("spanish", "comer", "comió"),
        ("spanish", "economia", "economía"),
        ("portuguese", "informacao", "informação"),
        ("german", "Haus", "Häuser"),
        ("turkish", "gözlük", "gözlüğü"),
        ("turkish", "isik", "IŞIK"),
        ("persian", "روم", "می\u200cروم"),
        ("persian", "میروم", "می\u200cروم"),
    ],
)
def test_stemmers_get_their_letters_and_queries_need_no_accents(stemmer, query, text):
    assert finds(query, text, Analyser(analysis_of(None, stemmer)))


def test_a_turkish_ending_is_no_word():
    assert Analyser(analysis_of(None, "turkish")).terms("İstanbul\u2019dan") == ["istanbul"]


@pytest.mark.parametrize(
    "unit", ["a", "a-", "1,", "1.", "aB1", "AbCd", "a'", "-", "\u1fb7", "a-\n"]
)
def test_a_huge_chunk_makes_terms_that_fit(unit):
    for word in DEFAULT.words(unit * 5000):
        assert all(len(term.encode()) <= MAX_TERM_BYTES for term, _, _ in word.tokens)


FRAGMENTS = [
    *"the IT it A I a OR Cats running NASA You Tube U.S 1 25 000 19th C x".split(),
    *"É ß İ 東 京 的 กิ می ¹ ½ ™".split(),
    *"--/_.,&'+#\"(?\n\xad\u200c\u0301\u0640",
    *["-\n", "- \r\n ", " ", " ", " ", " "],
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS) | st.characters(codec="utf-8"), max_size=12).map(
    "".join
)
ANALYSERS = [
    *(
        Analyser(analysis_of(None, name, ["the", "it", "a", "é", "東京", "的"]))
        for name in STEMMERS
    ),
    Analyser(analysis_of("lucene", "porter")),
    Analyser(analysis_of("spaces", None, "english")),
    Analyser(msgspec.structs.replace(analysis_of(), revision=1)),
]
SEEDED = settings(max_examples=400, derandomize=True, deadline=None)
ANY_ANALYSER = st.just(DEFAULT) | st.sampled_from(ANALYSERS)


@SEEDED
@given(ANY_ANALYSER, TEXTS)
def test_terms_are_those_of_the_query_words(analyser, text):
    words = analyser.query_words(text)
    if not (analyser.scores_stop_words and all(word.is_stop_word for word in words)):
        words = [word for word in words if not word.is_stop_word]
    assert analyser.terms(text) == [term for word in words for term in word.terms]


@SEEDED
@given(ANY_ANALYSER, TEXTS)
def test_words_are_well_formed_and_those_of_the_chunks(analyser, text):
    text = analyser.unwrapped(text)
    words = analyser.words(text)
    assert words == [word for chunk in text.split(" ") for word in analyser.words(chunk)]
    for word in words:
        assert list(word.tokens) == sorted(word.tokens, key=lambda token: token[1])
        for term, start, end in word.tokens:
            assert 0 <= start < end <= min(word.width, start + MAX_SPAN)
            assert term.removesuffix(STOP_MARK).split() == [term.removesuffix(STOP_MARK)]
        assert {term for term, _, _ in word.tokens} >= set(word.terms).union(*word.spellings)


@SEEDED
@given(TEXTS)
def test_a_text_matches_itself_as_a_phrase_in_either_case(text):
    if DEFAULT.query_words(text):
        assert has_phrase(text, text)
        if text.isascii():
            assert has_phrase(text, text.upper())
            assert has_phrase(text.lower(), text)


@SEEDED
@given(st.just("english") | st.sampled_from(STEMMERS), TEXTS)
def test_remembered_terms_change_nothing(stemmer, text):
    used = ANALYSERS[STEMMERS.index(stemmer)]
    fresh = Analyser(analysis_of(None, stemmer, ["the", "it", "a", "é", "東京", "的"]))
    used.words(text.swapcase())
    assert (used.words(text), used.terms(text)) == (fresh.words(text), fresh.terms(text))


def test_revision_2_keeps_its_words():
    """Stored indexes depend on them. The digest is of the first implementation's words."""
    pick, digest = Random(0), sha256()
    fragments = [*FRAGMENTS, *"2018 3.2 0x ab 's st AT&T get HTTP ++ __ .-".split()]
    for stemmer in ("english", "french", "turkish", "persian"):
        analyser = Analyser(analysis_of(None, stemmer, "english"))
        for _ in range(3000):
            text = "".join(pick.choices(fragments, k=8))
            digest.update(repr((analyser.words(text), analyser.terms(text))).encode())
    assert digest.hexdigest()[:16] == "9db51d1c8328af31"
