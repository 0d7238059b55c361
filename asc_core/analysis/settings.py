"""Chooses and checks a tokeniser, a stemmer and stop words."""

import os
from collections.abc import Iterable
from pathlib import Path

from asc_contract.errors import InputError
from asc_contract.schema import Analysis
from asc_core.analysis.stemmers import STEMMERS
from asc_core.analysis.tokenisers import TOKENISERS
from asc_core.reading.streams import opened, text_of

LUCENE_STOP_WORDS = tuple(
    "a an and are as at be but by for if in into is it no not of on or such that the their "
    "then there these they this to was will with".split()
)
STOP_LISTS = {"english": LUCENE_STOP_WORDS, "none": ()}
# A change to the terms that a tokeniser gives needs a new revision, as indexes keep the old terms.
LATEST_REVISIONS = {"words": 2, "lucene": 1, "spaces": 1}

StopWords = str | os.PathLike[str] | Iterable[str]  # a list's name, a file, or the words


def analysis_of(
    tokeniser: str | None = None, stemmer: str | None = None, stop_words: StopWords | None = None
) -> Analysis:
    """From a user's options. The default for each depends on the options before it."""
    tokeniser = str(tokeniser or "words").lower()
    stemmer = str(stemmer or ("none" if tokeniser == "spaces" else "english")).lower()
    if stop_words is None:
        stop_words = "english" if stemmer in ("english", "porter") else "none"
    listed = tuple(sorted(set(_listed(stop_words))))
    revision = LATEST_REVISIONS.get(tokeniser, 1)
    return checked_analysis(Analysis(tokeniser, stemmer, listed, revision))


def checked_analysis(analysis: Analysis) -> Analysis:
    for name, choices in (("tokeniser", TOKENISERS), ("stemmer", STEMMERS)):
        if (value := getattr(analysis, name)) not in choices:
            raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    latest = LATEST_REVISIONS[analysis.tokeniser]
    if not 1 <= analysis.revision <= latest:
        raise InputError(
            f"the index uses revision {analysis.revision} of the tokeniser {analysis.tokeniser}, "
            f"and this release knows none after {latest}: upgrade ASC"
        )
    return analysis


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
