"""Snowball's stemmers, and Lucene's variant of Porter's."""

import re
from collections.abc import Callable
from functools import partial

import Stemmer

STEMMERS = ("none", *Stemmer.algorithms())

# These stemmers change only a word's end. A stem is the start of its word, but for up to two last
# letters from this set, as in happi (happy), hope (hoping), die (dying) and sky (skies).
ADDED_LETTERS = {"english": b"eily", "porter": b"eily", "none": b""}
MOST_ADDED_LETTERS = 2

# Lucene follows Porter's later code, and Snowball his paper. The code adds two rules, bli -> ble
# and logi -> log, which need a vowel and then a consonant before the ending.
NEW_ENDING = re.compile(r"(?:[aeiou]|[^aeiou]y)[^aeiou].*(?:bl|log)(?:i|y)(?:e?s|ed|ings?)?$")
DOUBLED_BEFORE_SUFFIX = re.compile(r"([chjkqvwx])\1(?:ed|ing)s?$")


def stemmer(name: str) -> Callable[[str], str]:
    if name == "none":
        return str
    # PyStemmer's cache costs more than it saves.
    snowball: Callable[[str], str] = Stemmer.Stemmer(name, 0).stemWord
    return partial(_porter, snowball) if name == "porter" else snowball


def _porter(snowball_stem: Callable[[str], str], word: str) -> str:
    word = word.removesuffix("'s") or word
    if len(word) <= 2:
        return word
    stem = snowball_stem(word)
    if stem.endswith(("bli", "logi")) and NEW_ENDING.search(word):
        return stem[:-1] if stem.endswith("logi") else snowball_stem(f"{stem[:-1]}e")
    return stem[:-1] if stem != word and DOUBLED_BEFORE_SUFFIX.search(word) else stem
