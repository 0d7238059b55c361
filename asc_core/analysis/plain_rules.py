"""The analysis under which a word is one term: `lucene`, `spaces`, and revision 1 of `words`."""

from itertools import filterfalse
from math import inf

from asc_contract.limits import MAX_TERM_BYTES
from asc_contract.schema import Analysis
from asc_core.analysis.stemmers import stemmer
from asc_core.analysis.tokenisers import TOKENISERS
from asc_core.analysis.unspaced import bigram_sources, bigram_words
from asc_core.analysis.words import STOP_MARK, Word, single_word
from asc_core.deadlines import check_deadline

_LONGEST_STOP_WORD = (MAX_TERM_BYTES - len(STOP_MARK)) // 4  # in characters of four bytes


class PlainRules:
    """Stored indexes depend on these terms and lengths, so they must never change."""

    scores_stop_words = False

    def __init__(self, analysis: Analysis) -> None:
        self._tokeniser = TOKENISERS[analysis.tokeniser](analysis.stemmer)
        self._is_stop_word = frozenset(map(self._tokeniser.fold, analysis.stop_words)).__contains__
        self._stem = stemmer(analysis.stemmer)

    def unwrapped(self, text: str) -> str:
        return text

    def words(self, text: str, deadline: float = inf) -> list[Word]:
        words = []
        for piece, is_unspaced in self._tokeniser.pieces(text):
            for word in bigram_words(piece, self._term) if is_unspaced else [self._word(piece)]:
                check_deadline(deadline)
                words.append(word)
        return [word for word in words if word.terms != ("",)]  # a stemmer can leave nothing

    query_words = words

    def terms(self, text: str, deadline: float = inf) -> list[str]:
        """It is too quick to need the deadline."""
        words = filterfalse(self._is_stop_word, self._tokeniser.words(text))
        return list(filter(None, map(self._stem, words)))

    def prepared(self, text: str) -> str:
        return self._tokeniser.fold(text)

    def sourced_words(self, text: str) -> list[tuple[Word, str, list[tuple[int, int]]]]:
        sourced, pieces = [], self._tokeniser.pieces(text)
        for (piece, is_unspaced), source in zip(pieces, self._tokeniser.sources(text), strict=True):
            if is_unspaced:
                sourced += bigram_sources(piece, self._term)
            else:
                sourced.append((self._word(piece), source, [(0, len(source))]))
        return [each for each in sourced if each[0].terms != ("",)]

    def _term(self, folded: str) -> str:
        return folded + STOP_MARK if self._is_stop_word(folded) else self._stem(folded)

    def _word(self, folded: str) -> Word:
        if self._is_stop_word(folded):
            return single_word(folded[:_LONGEST_STOP_WORD] + STOP_MARK, True)
        return single_word(self._stem(folded), False)
