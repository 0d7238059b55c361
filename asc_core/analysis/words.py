"""What an analyser makes of one word, for documents and for queries."""

from typing import NamedTuple

import msgspec

# A stop word's term ends with this, which no other term holds. So "on" stays apart from the stem of
# "ones", and indexing stop words changes no other term's statistics.
STOP_MARK = " "
MAX_SPAN = 16  # the most positions that one token can cover


class Token(NamedTuple):
    """A term, and the positions that it covers, counted from its word's first."""

    term: str
    start: int
    end: int


class Word(msgspec.Struct, frozen=True, gc=False):
    """What a reader takes for one word. "10-K" is one, with the parts 10 and k."""

    # In a document:
    tokens: tuple[Token, ...]  # what it is indexed under, by ascending start
    width: int  # the positions that it takes, one for each part
    length: int  # what it adds to the length that BM25 sees
    # In a query:
    terms: tuple[str, ...]  # what it scores
    spellings: tuple[tuple[str, ...], ...]  # a clause takes any of these, each some terms in a row
    is_stop_word: bool = False


def plain_word(term: str) -> Word:
    return Word((Token(term, 0, 1),), 1, 1, (term,), ((term,),))


def stop_word(folded: str) -> Word:
    term = folded + STOP_MARK
    return Word((Token(term, 0, 1),), 1, 0, (term,), ((term,),), True)
