"""What an index records, so that queries are analysed as its documents were."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from asc_contract.errors import InputError
from asc_core.analysis.stemmers import STEMMERS
from asc_core.analysis.tokenisers import TOKENISERS
from asc_core.reading.streams import opened, text_of

LUCENE_STOP_WORDS = tuple(
    "a an and are as at be but by for if in into is it no not of on or such that the their "
    "then there these they this to was will with".split()
)
STOP_LISTS = {"english": LUCENE_STOP_WORDS, "none": ()}

StopWords = str | os.PathLike[str] | Iterable[str]  # a list's name, a file, or the words


class Analysis(msgspec.Struct, frozen=True):
    tokeniser: str = "words"
    stemmer: str = "english"
    stop_words: tuple[str, ...] = LUCENE_STOP_WORDS

    @staticmethod
    def of(tokeniser: str | None, stemmer: str | None, stop_words: StopWords | None) -> "Analysis":
        """From a user's options. What is not given follows from what is."""
        tokeniser = str(tokeniser or "words").lower()
        stemmer = str(stemmer or ("none" if tokeniser == "spaces" else "english")).lower()
        if stop_words is None:
            stop_words = "english" if stemmer in ("english", "porter") else "none"
        return Analysis(tokeniser, stemmer, tuple(sorted(set(_listed(stop_words)))))

    def __post_init__(self) -> None:
        for name, choices in (("tokeniser", TOKENISERS), ("stemmer", STEMMERS)):
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")

    def __str__(self) -> str:
        stop_words = len(self.stop_words)
        return f"tokeniser {self.tokeniser}, stemmer {self.stemmer}, {stop_words} stop words"


def _listed(stop_words: StopWords) -> Iterable[str]:
    if not isinstance(stop_words, str | os.PathLike):
        return map(str, stop_words)
    if (name := str(stop_words).lower()) in STOP_LISTS:
        return STOP_LISTS[name]
    if not (path := Path(stop_words)).exists():
        raise InputError(f"stop words must be english, none or a file, not {str(path)!r}")
    with opened(path) as stream, text_of(stream, path, "utf-8") as text:
        # Snowball's lists have comments after a bar, and Lucene's after a hash.
        lines = [line.partition("|")[0].partition("#")[0] for line in text]
    return " ".join(lines).replace(",", " ").split()
