"""What a stemmer and a list of stop words make of one word, or of one part of a word."""

from collections.abc import Iterable

from asc_contract.schema import Analysis
from asc_core.analysis.folding import (
    normalised,
    without_accents,
    without_case,
    without_turkish_case,
)
from asc_core.analysis.stemmers import Stem, stemmer
from asc_core.analysis.words import STOP_MARK

# People type these in capitals out of a habit from other engines, and do not mean them as names.
OPERATORS = ("and", "or", "not")


class Language:
    def __init__(self, analysis: Analysis) -> None:
        name = analysis.stemmer
        # In English an apostrophe is inside a word (don't), and in Turkish it marks a name's
        # ending for the stemmer. In French or Italian it joins two words.
        self.keeps_apostrophes = name in ("english", "porter", "turkish")
        # Persian's stemmer knows a verb's prefix by the non-joiner after it.
        self.keeps_non_joiner = name == "persian"
        self.fold = without_turkish_case if name == "turkish" else without_case
        self.stop_words = frozenset(
            self.fold(normalised(word, self.keeps_non_joiner)) for word in analysis.stop_words
        )
        self._stemmer = stemmer(name)
        self._stemmer_reads_accents = name not in ("english", "porter", "none")
        # From ordinary words, already folded, to their terms.
        self.stems: Stem = self._bare_stems if self._stemmer_reads_accents else self._stemmer

    def terms(self, text: str) -> tuple[str, ...]:
        """The term that a phrase compares, and then any other that the text is indexed under."""
        folded = self.fold(text)
        bare = without_accents(folded)
        if folded in self.stop_words:
            # No stem has capitals, so IT has a term to itself.
            is_name = text.isupper() and folded not in OPERATORS
            return (bare + STOP_MARK, bare.upper()) if is_name else (bare + STOP_MARK,)
        if bare == folded:
            return (self.stems((folded,))[0],)
        term = self.stems((folded if self._stemmer_reads_accents else bare,))[0]
        # Typed without its accents, the word may have another stem, or be a stop word.
        as_typed = bare + STOP_MARK if bare in self.stop_words else self.stems((bare,))[0]
        return (term,) if as_typed == term else (term, as_typed)

    def main_term(self, text: str) -> str:
        return self.terms(text)[0]

    def _bare_stems(self, words: Iterable[str]) -> list[str]:
        words = list(words)
        stems = map(without_accents, self._stemmer(words))
        # A stemmer can leave nothing.
        return [stem or without_accents(word) for stem, word in zip(stems, words, strict=True)]
