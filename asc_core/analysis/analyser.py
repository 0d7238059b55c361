from asc_contract.schema import Analysis
from asc_core.analysis.plain_rules import PlainRules
from asc_core.analysis.settings import analysis_of, checked_analysis
from asc_core.analysis.word_rules import WordRules
from asc_core.analysis.words import Word

_DEFAULTS = analysis_of()


class Analyser:
    """Turns documents and queries into words, by the rules that an index recorded."""

    def __init__(self, analysis: Analysis = _DEFAULTS) -> None:
        checked_analysis(analysis)  # it may come from a daemon of another release
        self._rules = PlainRules(analysis) if analysis.revision == 1 else WordRules(analysis)
        self.scores_stop_words = self._rules.scores_stop_words  # in a query with no other word

    def unwrapped(self, text: str) -> str:
        """The text, with no word left across a space. Its pieces can then be analysed alone."""
        return self._rules.unwrapped(text)

    def words(self, text: str) -> list[Word]:
        """The words of a document's unwrapped text, stop words included."""
        return self._rules.words(text)

    def query_words(self, text: str) -> list[Word]:
        """A query's or a clause's words, stop words included."""
        return self._rules.query_words(text)

    def terms(self, text: str) -> list[str]:
        """What a query scores: the terms of its words, less stop words if it has any others."""
        return self._rules.terms(text)
