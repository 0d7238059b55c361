"""Puts an index's synonyms into a query's words."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, product
from weakref import WeakValueDictionary

from asc_contract.limits import MAX_CLAUSE_TERMS
from asc_contract.schema import Analysis
from asc_core.analysis import Analyser
from asc_core.analysis.words import Word
from asc_core.deadlines import check_deadline
from asc_core.reading.synonyms import Rule
from asc_core.storage.container import FileEntry
from asc_core.storage.manifest import Manifest
from asc_core.storage.place import Place
from asc_core.storage.synonyms import load_synonyms

Phrase = tuple[Word, ...]
Key = tuple[str, ...]
Spellings = tuple[tuple[str, ...], ...]
# Some words as typed, the phrases that rules give for them, and whether those replace them.
Span = tuple[Phrase, tuple[Phrase, ...], bool]

PHRASES_KEPT = 4096  # as analysed


class Synonyms:
    """Its methods raise TimeoutError at the deadline."""

    def __init__(self, rules: list[Rule], analyser: Analyser) -> None:
        self._rules, self._words_of = rules, lru_cache(PHRASES_KEPT)(analyser.query_words)
        self._by_key: dict[Key, list[int]] = {}  # the numbers of the rules that a phrase is in
        self._longest: dict[str, int] = {}  # by a key's first term: the most terms in such a key
        for number, rule in enumerate(rules):
            for phrase in rule.phrases:
                for key in _keys([word.as_name() for word in analyser.query_words(phrase)]):
                    self._by_key.setdefault(key, []).append(number)
                    self._longest[key[0]] = max(self._longest.get(key[0], 0), len(key))

    def for_scores(self, words: Sequence[Word], deadline: float) -> list[Word]:
        """Each phrase that has synonyms becomes one word, with the terms of them all."""
        joined = []
        for typed, others, is_replaced in self._spans(words, deadline):
            terms: list[str] = []
            earlier: set[str] = set()  # a word that several synonyms share counts once
            for phrase in others if is_replaced else (typed, *others):
                new = [t for word in _scored(phrase) for t in word.terms if t not in earlier]
                terms += new
                earlier.update(new)
            joined.append(Word((), 0, 0, tuple(terms), ()) if others else typed[0])
        return joined

    def for_clause(self, words: Sequence[Word], deadline: float) -> list[Word]:
        """Each phrase that has synonyms becomes one word, with the spellings of them all."""
        joined, room = [], MAX_CLAUSE_TERMS
        for typed, others, _ in self._spans(words, deadline):
            phrases = [[word.spellings for word in phrase] for phrase in (typed, *others)]
            joined.append(Word((), 0, 0, (), spellings := _spellings(phrases, room)))
            room -= sum(map(len, spellings))
        return joined

    def for_min_match(self, words: Sequence[Word], deadline: float) -> list[tuple[Word, Spellings]]:
        """Each word, with all the ways in which a document can have it."""
        counted, room = [], MAX_CLAUSE_TERMS
        for typed, others, _ in dict.fromkeys(self._spans(words, deadline)):
            phrases = [[word.loose_spellings() for word in _scored(each)] for each in others]
            theirs = _spellings(phrases, room)
            room -= sum(map(len, theirs))
            counted += [(word, word.loose_spellings() + theirs) for word in typed]
        return counted

    def _spans(self, words: Sequence[Word], deadline: float) -> Iterator[Span]:
        """Cuts the words from the left, each time after the longest phrase that some rule has."""
        start = 0
        while start < len(words):
            check_deadline(deadline)
            spellings = words[start].spellings + words[start].as_name().spellings
            most = max([self._longest.get(spelling[0], 0) for spelling in spellings])
            span: Span = ((words[start],), (), False)
            for end in range(min(start + most, len(words)), start, -1):
                if rules := self._rules_with(words[start:end]):
                    has_tail = end < len(words) and words[end].is_tail
                    span = self._span(tuple(words[start : end + has_tail]), rules, deadline)
                    break
            yield span
            start += len(span[0])

    def _rules_with(self, words: Sequence[Word]) -> list[Rule]:
        """A rule for "it" applies to IT too, but not the reverse."""
        keys = _keys(words) | _keys([word.as_name() for word in words])
        numbers = {number for key in keys for number in self._by_key.get(key, ())}
        return [self._rules[number] for number in sorted(numbers)]

    def _span(self, typed: Phrase, rules: list[Rule], deadline: float) -> Span:
        others: dict[Phrase, None] = {}
        for text in dict.fromkeys(chain(*(rule.replacements or rule.phrases for rule in rules))):
            check_deadline(deadline)
            words = [word.as_name() for word in self._words_of(text)]
            if words and words[-1].is_tail and not typed[-1].is_tail:
                words.pop()
            others[tuple(words)] = None
        others.pop((), None)
        return typed, tuple(others), all(rule.replacements for rule in rules)


def _keys(phrase: Sequence[Word]) -> set[Key]:
    """A phrase is known both by its words' parts and by the whole words: 10-K is 10K, too."""
    words = [word for word in phrase if not word.is_tail]
    keys = (tuple(chain(*(word.spellings[end] for word in words))) for end in (0, -1))
    return set(filter(None, keys))


def _scored(phrase: Phrase) -> list[Word]:
    """As in a query of the phrase alone, stop words count only if there is nothing else."""
    words = [word for word in phrase if not word.is_tail]
    return [word for word in words if not word.is_stop_word] or words


def _spellings(phrases: list[list[Spellings]], room: int) -> Spellings:
    """Each way to spell one of the phrases. Raises ValueError past `room` terms in all."""
    spellings: dict[tuple[str, ...], None] = {}
    for way in chain.from_iterable(product(*words) for words in phrases):
        spellings[spelling := tuple(chain(*way))] = None
        if (room := room - len(spelling)) < 0:
            raise ValueError(
                f"with their synonyms, the clauses have more than {MAX_CLAUSE_TERMS:,} terms"
            )
    return tuple(spellings)


# A large file takes seconds to analyse, so the shards and generations that are open share the work.
_open: WeakValueDictionary[tuple[FileEntry, Analysis], Synonyms] = WeakValueDictionary()


def open_synonyms(place: Place, manifest: Manifest) -> Synonyms | None:
    file, analysis = manifest.synonyms_file, manifest.schema.analysis
    if not (file and analysis):
        return None
    if not (synonyms := _open.get((file, analysis))):
        _open[file, analysis] = synonyms = Synonyms(load_synonyms(place, file), Analyser(analysis))
    return synonyms
