"""Scripts that put no spaces between words are indexed as characters and pairs of them."""

from collections.abc import Callable
from itertools import pairwise

import regex

from asc_core.analysis.words import STOP_MARK, Token, Word

# Korean has spaces, but joins particles to its words.
UNSPACED = (
    r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}\p{Line_Break=SA}]"
    r"&&[\p{L}\p{Nl}]]"
)
CHARACTER = regex.compile(rf"{UNSPACED}\p{{M}}{{0,8}}", regex.V1)
UNSPACED_RUN = regex.compile(rf"((?:{CHARACTER.pattern})+)", regex.V1)


def bigram_words(run: str, term_of: Callable[[str], str]) -> list[Word]:
    """One word for each character: the bigram that it starts, or at the end the character alone.

    The last word scores nothing. It is there so that a run of n characters takes n positions.
    """
    characters = CHARACTER.findall(run)
    singles = [Token(term_of(character), 0, 1) for character in characters]
    if len(singles) == 1:
        return [_scoring(singles[0])]
    pairs = [Token(term_of(first + second), 0, 1) for first, second in pairwise(characters)]
    words = list(map(_scoring, pairs, singles))
    last = singles[-1]
    return [*words, Word((last,), 1, 0, (), ((last.term,),), words[-1].is_stop_word)]


def _scoring(token: Token, *others: Token) -> Word:
    terms, is_stop_word = (token.term,), token.term.endswith(STOP_MARK)
    return Word((*others, token), 1, int(not is_stop_word), terms, (terms,), is_stop_word)
