"""Scripts that put no spaces between words are indexed as characters and pairs of them."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import regex

from asc_core.analysis.words import STOP_MARK, Word

# Korean has spaces, but joins particles to its words.
UNSPACED = (
    r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}\p{Line_Break=SA}]"
    r"&&[\p{L}\p{Nl}]]"
)
CHARACTER = regex.compile(rf"{UNSPACED}\p{{M}}{{0,8}}", regex.V1)
UNSPACED_RUN = regex.compile(rf"((?:{CHARACTER.pattern})+)", regex.V1)


def bigram_words(run: str, term_of: Callable[[str], str]) -> Iterator[Word]:
    """One word for each character: the bigram that it starts, or at the end the character alone.

    The last word scores nothing. It is there so that a run of n characters takes n positions.
    """
    characters = CHARACTER.findall(run)
    last = term_of(characters[-1])
    if len(characters) == 1:
        yield _scoring(last)
        return
    for first, second in pairwise(characters):
        yield (word := _scoring(term_of(first + second), term_of(first)))
    yield Word(((last, 0, 1),), 1, 0, (), ((last,),), word.is_stop_word)


def _scoring(term: str, *others: str) -> Word:
    tokens, is_stop_word = (
        tuple([(each, 0, 1) for each in (*others, term)]),
        term.endswith(STOP_MARK),
    )
    return Word(tokens, 1, int(not is_stop_word), (term,), ((term,),), is_stop_word)
