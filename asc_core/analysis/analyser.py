from itertools import filterfalse

from asc_contract.schema import Analysis
from asc_core.analysis.settings import analysis_of, checked_analysis
from asc_core.analysis.stemmers import stemmer
from asc_core.analysis.tokenisers import TOKENISERS

_DEFAULTS = analysis_of()


class Analyser:
    def __init__(self, analysis: Analysis = _DEFAULTS) -> None:
        checked_analysis(analysis)  # it may come from a daemon of another release
        self._tokeniser = TOKENISERS[analysis.tokeniser](analysis.stemmer)
        self._is_stop_word = frozenset(map(self._tokeniser.fold, analysis.stop_words)).__contains__
        self._stem = stemmer(analysis.stemmer)

    def terms(self, text: str) -> list[str]:
        stems = self._stem(filterfalse(self._is_stop_word, self._tokeniser.words(text)))
        return stems if all(stems) else list(filter(None, stems))  # a stemmer can leave nothing

    def extra_terms(self, text: str) -> list[str]:
        """Single CJK characters, which a document is indexed under too. They add no length."""
        return list(filterfalse(self._is_stop_word, self._tokeniser.characters(text)))
