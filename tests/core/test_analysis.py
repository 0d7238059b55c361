import msgspec
import pytest

from asc_client import Client
from asc_contract.errors import InputError
from asc_contract.limits import MAX_TERM_BYTES
from asc_contract.schema import Analysis
from asc_core import build
from asc_core.analysis import Analyser, analysis_of
from asc_core.analysis.stemmers import STEMMERS
from asc_core.analysis.words import single_word

REVISION_1 = msgspec.structs.replace(analysis_of(), revision=1)


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("The Running of the BULLS", ["run", "bull"]),
        ("Deen's and Deen\u2019s 'brother'", ["deen", "deen", "brother"]),
        ("O'Brien's hy\u00adphen", ["o'brien", "hyphen"]),
        ("caf\u00e9 cafe\u0301", ["caf\u00e9"] * 2),
        ("\ufb01le \uff21\uff33\uff23 Stra\u00dfe", ["file", "asc", "strass"]),
        ("copy_tree IL-6 3.14", ["copi", "tree", "il", "6", "3", "14"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("क्\u200dष İstanbul", ["क्ष", "istanbul"]),
        ("東京都。猫 iPhone手机15", ["東京", "京都", "猫", "iphon", "手机", "15"]),
        ("ｺｰﾋｰ 한국어", ["コー", "ーヒ", "ヒー", "한국", "국어"]),
        ("... is it? ", []),
        ("AT&T C++ IT Zentrix™ $25,000 FY2018", ["t", "c", "zentrixtm", "25", "000", "fy2018"]),
        ("getInvoice consoli-\ndated ۱۴۰۲", ["getinvoic", "consoli", "date", "۱۴۰۲"]),
    ],
)
def test_revision_1_keeps_its_terms(text, terms):
    analyser = Analyser(REVISION_1)
    words = analyser.words(analyser.unwrapped(text))
    assert analyser.terms(text) == terms
    assert [term for word in words if word.length for term in word.terms] == terms


def test_an_analysis_stored_without_a_revision_has_the_first():
    stored = b'{"tokeniser": "words", "stemmer": "english", "stop_words": []}'
    analysis = msgspec.json.decode(stored, type=Analysis)
    assert Analyser(analysis).terms("café 3.14") == ["café", "3", "14"]
    assert b"revision" not in msgspec.json.encode(analysis)
    assert "words (revision 1)" in str(analysis)
    assert [analysis_of(name).revision for name in ("words", "lucene", "spaces")] == [2, 1, 1]


@pytest.mark.parametrize(("tokeniser", "revision"), [("words", 3), ("words", 0), ("lucene", 2)])
def test_an_unknown_revision_is_refused(tokeniser, revision):
    with pytest.raises(InputError, match=f"revision {revision} of the tokeniser {tokeniser}"):
        Analyser(Analysis(tokeniser, "english", (), revision))


@pytest.mark.parametrize("tokeniser", ["lucene", "spaces"])
def test_other_tokenisers_make_only_plain_words_and_stop_words(tokeniser):
    analyser = Analyser(analysis_of(tokeniser, "english", "english"))
    expected = [single_word("the ", True), single_word("café", False), single_word("node.j", False)]
    assert analyser.words("the cafés node.js") == expected
    assert analyser.terms("the") == []
    assert not analyser.scores_stop_words


def test_the_longest_stop_word_fits_with_its_mark():
    longest = "\U00010428" * 256
    [word] = Analyser(analysis_of("spaces", None, [longest])).words(longest)
    assert word.is_stop_word
    assert len(word.terms[0].encode()) <= MAX_TERM_BYTES


@pytest.mark.parametrize("tokeniser", ["words", "lucene", "spaces"])
def test_a_run_of_letters_is_cut_into_terms_that_fit(tokeniser):
    text = "\U00010428" * 1000 + "'" + "\U00010428" * 1000
    terms = Analyser(analysis_of(tokeniser, "english")).terms(text)
    assert max(len(term.encode()) for term in terms) <= MAX_TERM_BYTES
    assert "".join(terms).replace("'", "") == text.replace("'", "")


@pytest.mark.parametrize(
    ("options", "text", "terms"),
    [
        ((None, "German", None), "Die Häuser an der Straße", "die haus an der strass"),
        ((None, "french", ["L", "de"]), "l'amour de chevaux", "amour cheval"),
        ((None, "turkish", None), "IŞIK İş", "isik is"),
        ((None, "none", None), "The Bulls", "the bulls"),
        ((None, "porter", "none"), "Deen's generously is", "deen gener is"),
        (("spaces", None, None), "The ##ing\t3.14, running", "The ##ing 3.14, running"),
        # As Lucene 8.7's EnglishAnalyzer gives them.
        (
            ("lucene", "porter", None),
            "The U.S.A.'s 3.14 IL-6 copy_tree cells' Deen's 1,000 technology biology possibly us "
            "trekking 東京",
            "u.s.a s 3.14 il 6 copy_tre cell deen 1,000 technolog biologi possibl us trek 東 京",
        ),
    ],
)
def test_options(options, text, terms):
    assert Analyser(analysis_of(*options)).terms(text) == terms.split()


@pytest.mark.parametrize("stemmer", STEMMERS)
def test_every_stemmer_finds_a_document_by_its_own_text(stemmer, tmp_path):
    texts = ["Häuser l'été", "книги", "किताबें", "الكتب \u0640", "βιβλία"]
    build([{"id": i, "text": text} for i, text in enumerate(texts)], tmp_path, stemmer=stemmer)
    assert [r.ids for r in Client.open(tmp_path).search_batch(texts)] == [[i] for i in "01234"]


def test_a_file_of_stop_words(tmp_path):
    (path := tmp_path / "stop").write_text("\ufeffder | an article\r\n# ours\nDie, das\n", "utf-8")
    assert analysis_of(None, "german", path).stop_words == ("Die", "das", "der")


def test_one_character_is_found_and_adds_nothing_to_a_length(tmp_path):
    rows = [{"id": "cat", "text": "我的猫很好"}, {"id": "dog", "text": "小狗"}]
    assert build(rows, tmp_path).tokens == [5]
    results = Client.open(tmp_path).search_batch(["猫", "小狗", "小猫"])
    assert [result.ids for result in results] == [["cat"], ["dog"], []]
