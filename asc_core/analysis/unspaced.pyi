from collections.abc import Callable, Iterator

import regex

from asc_core.analysis.words import Word

UNSPACED: str
CHARACTER: regex.Pattern[str]
UNSPACED_RUN: regex.Pattern[str]

def bigram_words(run: str, term_of: Callable[[str], str]) -> Iterator[Word]: ...
def bigram_sources(
    run: str, term_of: Callable[[str], str]
) -> list[tuple[Word, str, list[tuple[int, int]]]]: ...
