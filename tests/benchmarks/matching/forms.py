"""The forms in which a query's text is asked. `asc_worker.py` and `LuceneText.java` build them."""

from collections.abc import Iterable

from asc_core.analysis.settings import LUCENE_STOP_WORDS

PLAIN = "any"
FORMS = {PLAIN: "Any word", "all": "All words", "phrase": "Phrase", "exclude": "Last word excluded"}


def texts_for(form: str, texts: Iterable[str]) -> list[str]:
    """The texts that can take this form, with single spaces between their words."""
    return [" ".join(words) for words in map(str.split, texts) if _can_take(form, words)]


def _can_take(form: str, words: list[str]) -> bool:
    """Lucene finds nothing for stop words alone, and would be timed for no work."""
    is_scored = [word.lower() not in LUCENE_STOP_WORDS for word in words]
    return any(is_scored[:-1]) and is_scored[-1] if form == "exclude" else any(is_scored)
