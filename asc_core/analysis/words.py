"""What an analyser makes of one word, for documents and for queries."""

import msgspec

# A stop word's term ends with this, which no other term holds. So "on" stays apart from the stem of
# "ones", and indexing stop words changes no other term's statistics.
STOP_MARK = " "
MAX_SPAN = 16  # the most positions that one token can cover

# A term, and the positions where it starts and ends, counted from its word's first.
Token = tuple[str, int, int]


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
