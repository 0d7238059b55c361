"""Puts an index's synonyms into a query's words."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, product
from weakref import WeakValueDictionary

from asc_contract.limits import MAX_CLAUSE_TERMS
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
Spellings = tuple[tuple[str, ...], ...]


class Synonyms:
    def __init__(self, rules: list[Rule], analyser: Analyser) -> None:
        self._rules, self._analyser = rules, analyser
        self._by_key: dict[Key, list[int]] = {}  # the numbers of the rules that a phrase is in
        self._longest: dict[str, int] = {}  # by a key's first term: the most terms in such a key
        for number, rule in enumerate(rules):
            for phrase in rule.phrases:
                for key in _keys(analyser.query_words(phrase)):
                    self._by_key.setdefault(key, []).append(number)
                    self._longest[key[0]] = max(self._longest.get(key[0], 0), len(key))

    def joined(self, words: Sequence[Word]) -> list[Word]:
        """Each phrase that has synonyms becomes one word, which scores and spells them all."""
        return [_joined(phrases) if phrases else typed[0] for typed, phrases in self._spans(words)]

    def counted(self, words: Sequence[Word]) -> Iterator[tuple[Word, Spellings]]:
        """For min_match: each word, with all the ways in which a document can have it."""
        for typed, phrases in self._spans(words):
            others = [_scored(phrase) for phrase in phrases if phrase != typed]
            theirs = _spellings([word.loose_spellings() for word in each] for each in others)
            is_kept = not phrases or typed in phrases
            for word in typed:
                yield word, word.loose_spellings() * is_kept + theirs

    def _spans(self, words: Sequence[Word]) -> Iterator[tuple[Phrase, list[Phrase]]]:
        """Cuts the words from the left, each time after the longest phrase that some rule has.

        Each piece comes with the phrases that may stand there, or none if no rule has it.
        """
        start = 0
        while start < len(words):
            spellings = words[start].as_name().spellings
            most = max([self._longest.get(spelling[0], 0) for spelling in spellings])
            typed, phrases = tuple(words[start : start + 1]), []
            for end in range(min(start + most, len(words)), start, -1):
                keys = _keys(words[start:end])
                if numbers := {number for key in keys for number in self._by_key.get(key, ())}:
                    has_tail = end < len(words) and words[end].is_tail
                    typed = tuple(words[start : end + has_tail])
                    phrases = self._alternatives(typed, [self._rules[n] for n in sorted(numbers)])
                    break
            yield typed, phrases
            start += len(typed)

    def _alternatives(self, typed: Phrase, rules: list[Rule]) -> list[Phrase]:
        """The typed words come first, unless every rule replaces them."""
        phrases = [] if all(rule.replacements for rule in rules) else [typed]
        for text in chain(*(rule.replacements or rule.phrases for rule in rules)):
            words = [word.as_name() for word in self._analyser.query_words(text)]
            if words:
                phrases.append(
                    tuple(words[:-1] if words[-1].is_tail > typed[-1].is_tail else words)
                )
        return list(dict.fromkeys(phrases))


def _keys(phrase: Sequence[Word]) -> set[Key]:
    """A phrase is known both by its words' parts and by the whole words: 10-K is 10K, too."""
    words = [word.as_name() for word in phrase if not word.is_tail]
    keys = (tuple(chain(*(word.spellings[end] for word in words))) for end in (0, -1))
    return set(filter(None, keys))


def _scored(phrase: Phrase) -> list[Word]:
    words = [word for word in phrase if not word.is_tail]
    return [word for word in words if not word.is_stop_word] or words


def _joined(phrases: list[Phrase]) -> Word:
    is_stop_word = all(word.is_stop_word for word in chain(*phrases))
    terms: list[str] = []
    for phrase in phrases:
        earlier = set(terms)  # a word that several synonyms share counts once
        scored = [word for word in phrase if is_stop_word or not word.is_stop_word]
        terms += [term for word in scored for term in word.terms if term not in earlier]
    spellings = _spellings([word.spellings for word in phrase] for phrase in phrases)
    return Word((), 0, 0, tuple(terms), spellings, is_stop_word)


def _spellings(phrases: Iterable[list[Spellings]]) -> Spellings:
    """Each way to spell one of the phrases. It stops once a clause would refuse so many."""
    ways = (tuple(chain(*way)) for words in phrases for way in product(*words))
    return tuple(dict.fromkeys(islice(ways, MAX_CLAUSE_TERMS + 1)))


# A large file takes seconds to analyse, so the shards and generations that are open share the work.
_open: WeakValueDictionary[tuple[FileEntry, Analysis], Synonyms] = WeakValueDictionary()


def open_synonyms(place: Place, manifest: Manifest) -> Synonyms | None:
    file, analysis = manifest.synonyms_file, manifest.schema.analysis
    if not (file and analysis):
        return None
    if not (synonyms := _open.get((file, analysis))):
        _open[file, analysis] = synonyms = Synonyms(load_synonyms(place, file), Analyser(analysis))
    return synonyms
