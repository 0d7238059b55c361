"""Where the words of normalised text begin and end.

As in Unicode's word boundaries (UAX #29), letters, digits and marks hold together, and so does a
full stop, an apostrophe or an underscore between them. Hyphens and ampersands join here too, since
the parts of a word are indexed as well as the whole.
"""

import re

import regex

from asc_core.analysis.folding import NON_JOINER
from asc_core.analysis.unspaced import UNSPACED
from asc_core.analysis.words import MAX_SPAN

MAX_WORD_CHARACTERS = 224  # at four bytes each, this leaves room in MAX_TERM_BYTES for a stemmer

_HYPHEN_AT_LINE_END = re.compile(r"[-\xad\u2010\u2011][ \t]*(?:\r\n?|\n)[ \t]*")
# Korean breaks its lines between words, but these scripts break them anywhere.
_BREAKS_ANYWHERE = rf"[{UNSPACED}--\p{{Hangul}}]"
_BREAK_IN_A_RUN = regex.compile(
    rf"(?:\r\n?|\n)(?<={_BREAKS_ANYWHERE}\p{{M}}{{0,8}}(?:\r\n?|\n))(?={_BREAKS_ANYWHERE})",
    regex.V1,
)


def unwrapped(text: str) -> str:
    """Leaves at most a hyphen and a line feed inside a word that a line's end cut."""
    if "\n" not in text and "\r" not in text:
        return text
    return _HYPHEN_AT_LINE_END.sub("-\n", text if text.isascii() else _BREAK_IN_A_RUN.sub("", text))


def _word_pattern(letter: str, digit: str, mark: str, keeps_apostrophes: bool) -> str:
    """It has no possessive quantifier, as `re` gets those wrong in Python 3.11.2."""
    start, rest = f"[{letter}{digit}]", f"[{letter}{digit}{mark}]*"
    inside = r"(?<=[0-9])\.(?=[0-9])" + f"|'(?=[{letter}])" * keeps_apostrophes
    with_sign = rf"[{letter}](?:\+\+(?![{letter}+])|#(?!{start}))"  # C++, F#
    piece = f"(?:{with_sign}|{start}{rest}(?:(?:{inside}){rest})*)"
    joiner = r"(?:\.?-\n?|__?|[.&]|(?<=[0-9]),(?=[0-9]))"
    leading_dot = r"""(?:(?<![^\s(\["/])\.)?"""  # .NET
    return f"{leading_dot}{piece}(?:{joiner}{piece}){{0,{MAX_SPAN - 1}}}"


class WordFinder:
    def __init__(self, keeps_apostrophes: bool) -> None:
        marks = rf"\p{{M}}{NON_JOINER}"
        self._in_any = regex.compile(_word_pattern(r"\p{L}", r"\p{N}", marks, keeps_apostrophes))
        # The same pattern for ASCII text, on which `re` is twice as fast as `regex`.
        self._in_ascii = re.compile(_word_pattern("A-Za-z", "0-9", "", keeps_apostrophes))

    def find(self, text: str) -> list[str]:
        find_all = self._in_ascii.findall if text.isascii() else self._in_any.findall
        words: list[str] = find_all(text)
        if len(text) <= MAX_WORD_CHARACTERS:
            return words
        return [
            cut
            for word in words
            for start in range(0, len(word), MAX_WORD_CHARACTERS)
            for cut in find_all(word[start : start + MAX_WORD_CHARACTERS])
        ]
