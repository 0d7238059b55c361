"""Finds the synonyms of a query's words."""

from collections.abc import Iterator, Sequence
from weakref import WeakValueDictionary

from asc_contract.schema import Analysis
from asc_core.analysis import Analyser
from asc_core.analysis.words import Word
from asc_core.reading.synonyms import Rule
from asc_core.storage.container import FileEntry
from asc_core.storage.manifest import Manifest
from asc_core.storage.place import Place
from asc_core.storage.synonyms import load_synonyms

Phrase = tuple[Word, ...]
Key = tuple[str, ...]
# Some words as they were typed, and the phrases that may stand there. Unless a rule replaces them,
# the words themselves come first.
Span = tuple[Phrase, Sequence[Phrase]]


class Synonyms:
    def __init__(self, rules: list[Rule], analyser: Analyser) -> None:
        self._rules = rules
        self._analyser = analyser
        self._by_key: dict[Key, list[int]] = {}  # the numbers of the rules that a phrase is in
        self._longest: dict[str, int] = {}  # by a key's first term: the most terms in such a key
        for number, rule in enumerate(rules):
            for phrase in rule.phrases:
                for key in _keys(self._words(phrase)):
                    self._by_key.setdefault(key, []).append(number)
                    self._longest[key[0]] = max(self._longest.get(key[0], 0), len(key))

    def spans(self, words: Sequence[Word]) -> Iterator[Span]:
        """Cuts the words into spans from the left, each the longest that some rule has."""
        start = 0
        while start < len(words):
            spellings = words[start].spellings
            most = max(self._longest.get(spelling[0], 0) for spelling in spellings)
            for end in range(min(start + most, len(words)), start, -1):
                typed = tuple(words[start:end])
                if numbers := {n for key in _keys(typed) for n in self._by_key.get(key, ())}:
                    yield typed, self._alternatives(typed, sorted(numbers))
                    break
            else:
                typed = (words[start],)
                yield typed, (typed,)
            start += len(typed)

    def _alternatives(self, typed: Phrase, numbers: list[int]) -> list[Phrase]:
        rules = [self._rules[number] for number in numbers]
        kept = [] if all(rule.replacements for rule in rules) else [typed]
        others = (each for rule in rules for each in rule.replacements or rule.phrases)
        return list(dict.fromkeys([*kept, *filter(None, map(self._words, others))]))

    def _words(self, phrase: str) -> Phrase:
        return tuple(self._analyser.query_words(phrase))


def _keys(phrase: Phrase) -> set[Key]:
    """A phrase is known both by its words' parts and by the whole words: 10-K is 10K, too."""
    spelt = ([term for word in phrase for term in word.spellings[end]] for end in (0, -1))
    return set(map(tuple, filter(None, spelt)))


# A large file takes seconds to analyse, so the shards and generations that are open share the work.
_open: WeakValueDictionary[tuple[FileEntry, Analysis], Synonyms] = WeakValueDictionary()


def open_synonyms(place: Place, manifest: Manifest) -> Synonyms | None:
    file, analysis = manifest.synonyms_file, manifest.schema.analysis
    if not (file and analysis):
        return None
    if not (synonyms := _open.get((file, analysis))):
        _open[file, analysis] = synonyms = Synonyms(load_synonyms(place, file), Analyser(analysis))
    return synonyms
