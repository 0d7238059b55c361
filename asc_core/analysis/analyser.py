from itertools import filterfalse

from asc_contract.schema import Analysis
from asc_core.analysis.settings import analysis_of, checked_analysis
from asc_core.analysis.stemmers import stemmer
from asc_core.analysis.tokenisers import TOKENISERS
from asc_core.analysis.words import Token, Word, plain_word, stop_word

_DEFAULTS = analysis_of()


class Analyser:
    def __init__(self, analysis: Analysis = _DEFAULTS) -> None:
        checked_analysis(analysis)  # it may come from a daemon of another release
        self._tokeniser = TOKENISERS[analysis.tokeniser](analysis.stemmer)
        self._is_stop_word = frozenset(map(self._tokeniser.fold, analysis.stop_words)).__contains__
        self._stem = stemmer(analysis.stemmer)
        self.scores_stop_words = False  # in a query that has no other word

    def unwrapped(self, text: str) -> str:
        """The text, with no word left across a space. Its pieces can then be analysed alone."""
        return text

    def words(self, text: str) -> list[Word]:
        """A document's words, stop words included."""
        words = [
            stop_word(word) if self._is_stop_word(word) else plain_word(stem)
            for word in self._tokeniser.words(text)
            if (stem := self._stem([word])[0])
        ]
        if extra := tuple(Token(each, 0, 1) for each in self._tokeniser.characters(text)):
            words.append(Word(extra, 1, 0, (), ()))
        return words

    def query_words(self, text: str) -> list[Word]:
        """A query's or a clause's words, stop words included."""
        return [word for word in self.words(text) if word.spellings]

    def terms(self, text: str) -> list[str]:
        """What a query scores: the terms of its words, less stop words if it has any others."""
        stems = self._stem(filterfalse(self._is_stop_word, self._tokeniser.words(text)))
        return stems if all(stems) else list(filter(None, stems))  # a stemmer can leave nothing
