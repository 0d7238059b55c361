"""The default analysis: the `words` tokeniser from revision 2 on."""

from itertools import filterfalse
from typing import cast

from asc_contract.schema import Analysis
from asc_core.analysis.boundaries import MAX_WORD_CHARACTERS, WordFinder, unwrapped
from asc_core.analysis.compounds import undivided_word, word_of
from asc_core.analysis.folding import normalised
from asc_core.analysis.language import Language
from asc_core.analysis.ordinary import ordinary_words
from asc_core.analysis.unspaced import UNSPACED_RUN, bigram_words
from asc_core.analysis.words import Word, plain_word, stop_word


class WordRules:
    """Text is split at spaces into chunks. Most are one ordinary word, and take a short cut."""

    scores_stop_words = True
    unwrapped = staticmethod(unwrapped)

    def __init__(self, analysis: Analysis) -> None:
        self._language = Language(analysis)
        self._finder = WordFinder(self._language.keeps_apostrophes)
        self._is_stop_word = self._language.stop_words.__contains__

    def words(self, text: str) -> list[Word]:
        chunks = text.split(" ")
        words = []
        for chunk, ordinary in zip(chunks, self._ordinary_words(chunks), strict=True):
            words += self._by_all_rules(chunk) if ordinary is None else [self._word(ordinary)]
        return words

    def query_words(self, text: str) -> list[Word]:
        chunks = self._query_chunks(text)
        words = []
        for at, ordinary in enumerate(self._ordinary_words(chunks)):
            words += self._in_query(chunks, at) if ordinary is None else [self._word(ordinary)]
        return words

    def terms(self, text: str) -> list[str]:
        chunks = self._query_chunks(text)
        ordinary = self._ordinary_words(chunks)
        if all(ordinary):
            terms = self._stems(ordinary)
        else:
            terms, start = [], 0
            for at in [at for at, word in enumerate(ordinary) if word is None]:
                terms += self._stems(ordinary[start:at]) + self._unusual_terms(chunks, at)
                start = at + 1
            terms += self._stems(ordinary[start:])
        return terms or [term for word in self.query_words(text) for term in word.terms]

    def _unusual_terms(self, chunks: list[str], at: int) -> list[str]:
        # Ordinary words score the same with hyphens or slashes between them as with spaces.
        pieces = self._ordinary_words(chunks[at].replace("/", "-").split("-"))
        if all(pieces) and len(chunks[at]) <= MAX_WORD_CHARACTERS:
            return self._stems(pieces)
        words = self._in_query(chunks, at)
        return [term for word in words if not word.is_stop_word for term in word.terms]

    def _query_chunks(self, text: str) -> list[str]:
        chunks = unwrapped(text).strip().split(" ")
        # Where several words are all in capitals, the capitals say nothing about any one of them.
        if text.isupper() and sum(map(str.isupper, chunks)) > 1:
            return list(map(self._language.fold, chunks))
        return chunks

    def _in_query(self, chunks: list[str], at: int) -> list[Word]:
        """A lone capital is a name in "vitamin A", but not at the start of a sentence."""
        chunk = chunks[at]
        is_first = at == 0 or chunks[at - 1].endswith((".", "?", "!", ":"))
        if is_first and len(chunk.lstrip("\"'(\u201c")) == 1:
            chunk = self._language.fold(chunk)
        return self._by_all_rules(chunk)

    def _ordinary_words(self, chunks: list[str]) -> list[str | None]:
        language = self._language
        return ordinary_words(
            chunks, language.fold, language.stop_words, language.keeps_apostrophes
        )

    def _stems(self, ordinary: list[str | None]) -> list[str]:
        return self._language.stems(filterfalse(self._is_stop_word, cast("list[str]", ordinary)))

    def _word(self, ordinary: str) -> Word:
        if not ordinary.isascii():  # Turkish has folded a capital I
            return undivided_word(ordinary, self._language)
        if self._is_stop_word(ordinary):
            return stop_word(ordinary)
        return plain_word(self._language.stems((ordinary,))[0])

    def _by_all_rules(self, chunk: str) -> list[Word]:
        language = self._language
        text = normalised(chunk, language.keeps_non_joiner)
        words = []
        for at, piece in enumerate([text] if text.isascii() else UNSPACED_RUN.split(text)):
            if at % 2:
                words += bigram_words(piece, lambda text: language.terms(text)[0])
            else:
                words += [word_of(found, language) for found in self._finder.find(piece)]
        return words
