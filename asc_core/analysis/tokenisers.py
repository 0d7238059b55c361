"""Tokenisers fold text and split it into words. Each cuts long words to fit MAX_TERM_BYTES."""

import re
import unicodedata
from itertools import pairwise

import regex

from asc_core.analysis.characters import INVISIBLE_CHARACTER
from asc_core.analysis.unspaced import CHARACTER, UNSPACED_RUN

# Letters and digits, with their combining marks.
PLAIN = r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]{0,223}"


class Tokeniser:
    """For text that is already tokenised: it splits at white space, and changes nothing."""

    word = regex.compile(r"\S{1,256}")

    def __init__(self, stemmer: str) -> None:
        pass

    def fold(self, text: str) -> str:
        return text

    def words(self, text: str) -> list[str]:
        return self.word.findall(self.fold(text))

    def pieces(self, text: str) -> list[tuple[str, bool]]:
        """Like `words`, but a run of an unspaced script comes whole, and paired with True."""
        return [(word, False) for word in self.words(text)]

    def sources(self, text: str) -> list[str]:
        """The part of the folded text that each of `pieces` was made from."""
        return [piece for piece, _ in self.pieces(text)]


class Words(Tokeniser):
    """Revision 1 of `words`, which indexes built by 0.1.0 keep. `WordRules` has replaced it."""

    def __init__(self, stemmer: str) -> None:
        # In English an apostrophe is inside a word (don't). In French or Italian it joins two.
        is_english = stemmer in ("english", "porter")
        self.word = regex.compile(PLAIN + r"(?:'\p{L}{1,15}){0,2}" * is_english)
        # The same pattern for ASCII text, on which `re` is twice as fast as `regex`.
        self._ascii_word = re.compile(r"[a-z0-9]{1,224}" + r"(?:'[a-z]{1,15}){0,2}" * is_english)
        self._is_turkish = stemmer == "turkish"

    def fold(self, text: str) -> str:
        if self._is_turkish:
            text = text.replace("I", "\N{LATIN SMALL LETTER DOTLESS I}")
        if text.isascii():
            return text.lower()
        text = unicodedata.normalize("NFKC", INVISIBLE_CHARACTER.sub("", text)).casefold()
        text = text.replace("i\N{COMBINING DOT ABOVE}", "i")
        return text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")

    def words(self, text: str) -> list[str]:
        if (folded := self.fold(text)).isascii():
            return self._ascii_word.findall(folded)
        words: list[str] = []
        for position, piece in enumerate(UNSPACED_RUN.split(folded)):
            if position % 2:
                words += list(map("".join, pairwise(CHARACTER.findall(piece)))) or [piece]
            else:
                words += self.word.findall(piece)
        return words

    def pieces(self, text: str) -> list[tuple[str, bool]]:
        if text.isascii():
            return super().pieces(text)
        return [
            (found, bool(position % 2))
            for position, piece in enumerate(UNSPACED_RUN.split(self.fold(text)))
            for found in ([piece] if position % 2 else self.word.findall(piece))
        ]


class Lucene(Tokeniser):
    """Splits at Unicode word boundaries and lower-cases, as Anserini does, but drops emoji."""

    word = regex.compile(
        r"""(?=_{0,254}[\p{L}\p{N}])
            (?: [\p{WB=ALetter}\p{WB=Hebrew_Letter}\p{WB=Numeric}\p{WB=Extend}\p{WB=Format}_]
              | (?<=\p{L}\p{M}?) [\p{WB=MidLetter}\p{WB=MidNumLet}'] (?=\p{WB=ALetter})
              | (?<=\p{Nd}) [\p{WB=MidNum}\p{WB=MidNumLet}'] (?=\p{Nd})
            ){1,255}
          | \p{WB=Katakana}{1,255} | \p{Line_Break=SA}{1,255} | [\p{Han}\p{Hiragana}]""",
        regex.VERBOSE,
    )
    possessive = regex.compile(r"['\u2019\uff07]s$")

    def fold(self, text: str) -> str:
        """Lower-cases as Lucene does. `str.lower` alone treats a final Σ and İ differently."""
        return text.replace("\u03a3", "\u03c3").replace("\u0130", "i").lower()

    def words(self, text: str) -> list[str]:
        return [self.possessive.sub("", word) for word in super().words(text)]

    def sources(self, text: str) -> list[str]:
        return super().words(text)


TOKENISERS = {"words": Words, "lucene": Lucene, "spaces": Tokeniser}
