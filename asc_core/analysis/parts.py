"""Divides a word into parts, first where its bonds are loosest.

"U.S.-based" divides into the pieces U.S and based, and then U.S into the parts U and S. Pieces are
what a reader would count as words. They never depend on letter case, as parts can.
"""

import re
from collections.abc import Callable, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import regex

from asc_core.analysis.words import MAX_SPAN

Part = tuple[str, int, int]  # some of a word's text, and the positions that it covers
Layer = list[Part]  # a whole word, divided in one way


class Division(NamedTuple):
    layers: list[Layer]  # from the whole word to its finest parts, which take a position each
    pieces: Layer  # none of them covers more than MAX_SPAN positions


# Between two digits a joiner stays, or 1-2 would be 12.
_JOINER = re.compile(r"(?<![0-9._-])[-_.\n]+|[-_.\n]+(?![-_.\n0-9])|\n")
_HYPHEN = re.compile(r"\.?-(?!\n)|__?|,")
_LINE_BREAK = re.compile(r"\.?-\n")
_DOT = re.compile(r"&|\.(?:(?<![0-9]\.)|(?![0-9]))")
_LETTER = r"[^\W\d_]"
_ABBREVIATION = re.compile(  # U.S, AT&T, S&P500
    rf"(?:{_LETTER}(?:\.{_LETTER}){{1,7}}|{_LETTER}{{1,3}}&{_LETTER}{{1,3}})[0-9]*(?:'[sS])?"
)
# An ending stays with its number, as in 19th, 1990s and p53's.
_NUMBER = re.compile(r"([0-9]+(?:\.[0-9]+)*(?:(?:st|nd|rd|th|s)$|'.*)?)", re.IGNORECASE)
_HEXADECIMAL = re.compile(r"(?:0x)?[0-9a-f]{4,}", re.IGNORECASE)
_MOST_RUNS = 4  # FY2018Q3 has four runs of letters or digits. More are a code or a formula.
# One letter alone makes no part, so iPhone, mRNA and URLs stay whole.
_CHANGE_OF_CASE = regex.compile(
    r"(?<=\p{L}\p{Ll})(?=\p{Lu}\p{L})|(?<=\p{L}\p{Lu})(?=\p{Lu}\p{Ll}{2})"
)
_DIGIT = re.compile("[0-9]")


def closed_up(text: str) -> str:
    """The text as it would be written without joiners: node.js becomes nodejs."""
    return text if text.isalnum() else _JOINER.sub("", text)


def changes_case(text: str) -> bool:
    """Whether the text may have a capital that starts a part."""
    return not (text[1:].islower() or text.isupper()) and text != text.lower()


def divided(word: str, at_changes_of_case: bool = True) -> Division:
    divider = _Divider(word)
    if not word.isalnum():
        divider.split(_HYPHEN.split)
        if "\n" in word:
            divider.split(_LINE_BREAK.split)
        if "." in word or "&" in word:
            divider.split(_at_dots)
    depth_of_pieces = divider.depth
    if _DIGIT.search(word):
        divider.split(_at_numbers)
    if "." in word or "&" in word:
        divider.split(_DOT.split)  # only abbreviations still have any
    if at_changes_of_case and changes_case(word):
        divider.split(_at_changes_of_case)
    layers = divider.layers()
    pieces = layers[depth_of_pieces]
    if len(layers[-1]) > MAX_SPAN and any(end - start > MAX_SPAN for _, start, end in pieces):
        return divided(word, at_changes_of_case=False)  # no other rule makes so many parts
    return Division(layers, pieces)


class _Divider:
    def __init__(self, word: str) -> None:
        self.depth = 0  # how many splits have divided something
        self._texts = [word]
        self._coarser: list[tuple[list[str], list[list[str]]]] = []  # texts, and the parts of each

    def split(self, parts_of: Callable[[str], list[str]]) -> None:
        parts = list(map(parts_of, self._texts))
        if len(finer := list(chain.from_iterable(parts))) > len(self._texts):
            self._coarser.append((self._texts, parts))
            self._texts = finer
            self.depth += 1

    def layers(self) -> list[Layer]:
        edges: Sequence[int] = range(len(self._texts) + 1)
        layers = [list(zip(self._texts, edges, edges[1:], strict=False))]
        for texts, parts in reversed(self._coarser):
            edges = [edges[first] for first in accumulate(map(len, parts), initial=0)]
            layers.insert(0, list(zip(texts, edges, edges[1:], strict=False)))
        return layers


def _at_dots(text: str) -> list[str]:
    parts = _DOT.split(text)
    return [text] if len(parts) > 1 and _ABBREVIATION.fullmatch(text) else parts


def _at_numbers(text: str) -> list[str]:
    runs = list(filter(None, _NUMBER.split(text)))
    is_code = len(runs) > _MOST_RUNS or (len(runs) > 2 and _HEXADECIMAL.fullmatch(text))
    return [text] if is_code else runs


def _at_changes_of_case(text: str) -> list[str]:
    return _CHANGE_OF_CASE.split(text) if changes_case(text) else [text]
