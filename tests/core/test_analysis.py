import pytest

from asc_core.analysis import Analyser
from asc_core.limits import MAX_TERM_BYTES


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
        ("... is it? ", []),
    ],
)
def test_terms(text, terms):
    assert Analyser().terms(text) == terms


def test_a_run_of_letters_is_cut_into_terms_that_fit():
    text = "\U00020000" * 1000 + "'" + "\U00020000" * 1000
    terms = Analyser().terms(text)
    assert max(len(term.encode()) for term in terms) <= MAX_TERM_BYTES
    assert "".join(terms) == text
