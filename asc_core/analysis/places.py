"""Where in a text, as it was written, its terms come from.

The rules find words in a prepared text, in which characters may have been dropped, joined or
expanded. This module maps those places back. It decides nothing about words.
"""

from collections.abc import Callable
from string import ascii_letters
from unicodedata import combining, normalize

import regex

from asc_core.analysis.analyser import Analyser
from asc_core.analysis.words import Word

Span = tuple[int, int]

# A character with whatever leans on it: marks, invisible characters, the vowels and finals of
# decomposed Hangul, and the voicing marks of half-width kana. Each is prepared as one.
_CLUSTER = regex.compile(
    r"(?:\p{Hangul}[\u1160-\u11ff]*|\S)[\p{M}\p{Default_Ignorable_Code_Point}\uff9e\uff9f]*"
)
_MAY_BE_A_FOOTNOTE = regex.compile(
    r"(?<![\s\p{So}])[\p{No}&&\p{Decomposition_Type=Super}]", regex.V1
)


def placed_words(analyser: Analyser, text: str) -> list[tuple[Word, list[Span]]]:
    """A document's words, each with a span of `text` for each of its tokens."""
    prepared, placed, at = analyser.prepared(text), [], 0
    for word, source, spans in analyser.sourced_words(text):
        at = prepared.find(source, at)
        placed.append((word, [(at + start, at + end) for start, end in spans]))
        at += len(source)
    if not placed or prepared == text or (text.isascii() and len(prepared) == len(text)):
        return placed
    origins = _origins(text, prepared, analyser.prepared)
    return [
        (word, [(origins[start][0], origins[end - 1][1]) for start, end in spans])
        for word, spans in placed
    ]


def _origins(text: str, prepared: str, prepare: Callable[[str], str]) -> list[Span]:
    """For each character of `prepared`, the cluster of `text` that it was made from.

    A cluster mostly becomes what it would alone. If not, its neighbours have made the rules drop
    it, as they do a footnote or the comma of 25,000, or put in a space or a sign.
    """
    origins: list[Span] = []
    span = (0, len(text))
    for cluster in _CLUSTER.finditer(text):
        if not (alone := prepare(cluster[0]).strip()):
            continue
        # Thai's am becomes a mark and a letter, and after a digit only the letter stays.
        if alone[1:2].isalnum() and not alone[0].isalnum():
            alone = alone[1:]
        at, is_in_a_word = len(origins), alone[0].isalnum()
        if prepared.startswith("  ", at) and _MAY_BE_A_FOOTNOTE.match(text, cluster.start()):
            # The two spaces stand for all the footnote's digits, and a mark ends those.
            origins += [span] * 2 * any(map(combining, cluster[0]))
            continue
        while at < len(prepared) and _is_passed_over(prepared[at], is_in_a_word):
            at += 1
        if prepared.startswith(alone, at):
            at += len(alone)
        elif at < len(prepared) and _base(prepared[at]) == _base(alone[0]):
            at += 1
        elif cluster[0] in ascii_letters and (found := prepared.find(alone, at)) >= 0:
            at = found + len(alone)  # no rule drops it, so an earlier slip cannot spread past it
        else:
            continue
        span = cluster.span()
        origins += [span] * (at - len(origins))
        if alone == cluster[0] and prepared.endswith(alone, 0, at):  # nothing has changed it
            origins[-len(alone) :] = [(each, each + 1) for each in range(*span)]
    return origins + [span] * (len(prepared) - len(origins))


def _is_passed_over(character: str, is_in_a_word: bool) -> bool:
    return not character.isalnum() if is_in_a_word else character.isspace()


def _base(character: str) -> str:
    return normalize("NFD", character)[0]
