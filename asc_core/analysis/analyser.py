from asc_contract.schema import Analysis
from asc_core.analysis.plain_rules import PlainRules
from asc_core.analysis.settings import analysis_of, checked_analysis
from asc_core.analysis.word_rules import WordRules

_DEFAULTS = analysis_of()


class Analyser:
    """Turns documents and queries into words, by the rules that an index recorded.

    The functions are the rules' own, so that a query pays for no call in between. The two for
    queries also take a deadline, and raise TimeoutError once it has passed.
    """

    def __init__(self, analysis: Analysis = _DEFAULTS) -> None:
        checked_analysis(analysis)  # it may come from a daemon of another release
        rules = PlainRules(analysis) if analysis.revision == 1 else WordRules(analysis)
        self.scores_stop_words = rules.scores_stop_words  # in a query with no other word
        # Leaves no word of a text across a space, so that its chunks can be analysed alone.
        self.unwrapped = rules.unwrapped
        # The words of a document's unwrapped text, and those of a query. Both include stop words.
        self.words = rules.words
        self.query_words = rules.query_words
        # What a query scores: the terms of its words, less stop words if it has any others.
        self.terms = rules.terms
        # For places.py: a text as the rules see it, and its words with where they are in that.
        self.prepared, self.sourced_words = rules.prepared, rules.sourced_words
