"""Reads a query in the terms of one index: what to score in which fields, and what a hit needs.

Everything here raises ValueError for a query that the index cannot take.
"""

cimport cython

from asc_core.deadlines cimport check_deadline

from difflib import get_close_matches
from itertools import chain, islice, product
from reprlib import repr as brief

from msgspec.structs import replace

from asc_contract.errors import OptionError
from asc_contract.limits import MAX_CLAUSE_TERMS, MAX_QUERY_CHARACTERS
from asc_contract.query import too_long
from asc_core.analysis import Analyser
from asc_core.reading.weights import pack_vector, unpack_vector

ENCODE_FIRST = (
    "this index holds vectors, and a shard loads no model: send the query's terms and weights, or "
    "let the SDK encode it"
)
NO_ENCODER = (
    "this index holds vectors and has no encoder, so it cannot take text. Send the query's terms "
    "and weights, or name the model that encoded the documents with --encoder (encoder= in "
    "Python). For a file of repeated tokens, pass --query-format tokens"
)
NO_TEXT = (
    "must, must_not and min_match look for words, but this index holds only vectors. Build it "
    "again with --search-field text --search-field vector (search_fields= in Python)"
)
REBUILD = (
    "Build the index again from its source, with `asc index --overwrite` and without "
    "--no-positions (positions=False)"
)


@cython.final
cdef class Boosts:
    """interpreter.pxd says what it holds."""


@cython.final
cdef class Interpreter:
    def __init__(self, schema, synonyms):
        self.schema, self.synonyms = schema, synonyms
        self.analyser = schema.analysis and Analyser(schema.analysis)
        self.has_vectors = schema.kind != "text"
        # An index of vectors alone has an analysis only if its terms are words.
        every_field = list(range(len(schema.fields)))
        self.word_fields = schema.text_fields or (every_field if self.analyser else [])
        self.has_stop_words = schema.positions or bool(
            schema.bm25 and self.analyser.scores_stop_words)
        self.needs_encoding = schema.query_model is not None
        self.last_boosts = None, None
        self.usual_boosts = self.boosts(())

    cdef Boosts boosts(self, tuple given):
        """Raises OptionError."""
        cdef Boosts boosts
        last_given, boosts = self.last_boosts
        if given == last_given:
            return boosts
        by_name = {field.name: 1.0 for field in self.schema.fields}
        for name, boost in given:
            if name not in by_name:
                close = get_close_matches(name.casefold()[:100], by_name, 1)
                advice = f"did you mean {close[0]!r}?" if close else f"it has {list(by_name)}"
                raise OptionError(f"boosts: the index has no search field {brief(name)}; {advice}")
            by_name[name] = boost
        scored = [pair for pair in enumerate(by_name.values()) if pair[1]]
        boosts = Boosts()
        boosts.of_words = [pair for pair in scored if pair[0] in self.word_fields]
        boosts.of_vectors = [pair for pair in scored if pair[0] not in self.schema.text_fields]
        self.last_boosts = given, boosts
        return boosts

    cdef WeightedTerms weigh(self, query, Boosts boosts, synonyms, double deadline):
        cdef dict counts = {}, weights = query.vector if self.has_vectors else None
        cdef list by_field
        if weights is None and self.needs_encoding and boosts.of_vectors and query.text.strip():
            raise ValueError(ENCODE_FIRST)
        if self.analyser is None:
            if query.text.strip():
                raise ValueError(NO_ENCODER)
        elif synonyms is None and (self.has_vectors or query.vector is None):  # the usual case
            for term in self.analyser.terms(query.text):
                counts[term] = counts[term] + 1.0 if term in counts else 1.0
        else:
            counts = self.count_words(self.texts_of(query), synonyms, deadline)
        if counts and weights and self.schema.bm25 is None:  # both are for the same fields
            weights = unpack_vector(*pack_vector(weights))
            counts, weights = {}, weights | {t: n + weights.get(t, 0) for t, n in counts.items()}
        by_field = [(field, boost, counts) for field, boost in boosts.of_words] if counts else []
        if weights:
            by_field += [(field, boost, weights) for field, boost in boosts.of_vectors]
        return WeightedTerms.__new__(WeightedTerms, by_field)

    cdef list texts_of(self, query):
        """Each text with its weight. In an index of text alone, a vector's keys are texts too."""
        if self.has_vectors or query.vector is None:
            return [(query.text, 1.0)]
        size = sum([len(str(text)) for text in query.vector])
        if size > MAX_QUERY_CHARACTERS:
            raise too_long(size)
        return [(query.text, 1.0), *sorted(unpack_vector(*pack_vector(query.vector)).items())]

    cdef dict count_words(self, list texts, synonyms, double deadline):
        cdef dict counts = {}
        cdef list weighted = []
        for text, weight in texts:
            check_deadline(deadline)
            weighted += [(span, weight) for span in self.spans_of(text, synonyms)]
        cdef bint with_stop_words = self.are_stop_words_scored([span for span, _ in weighted])
        for (_, alternatives), weight in weighted:
            earlier = set()  # a word that several synonyms share counts once
            for phrase in alternatives:
                terms = [term for word in scored_words(phrase, with_stop_words)
                         for term in word.terms if term not in earlier]
                earlier.update(terms)
                for term in terms:
                    counts[term] = counts.get(term, 0.0) + weight
        return counts

    cdef list spans_of(self, str text, synonyms):
        """synonyms.py says what a span is."""
        cdef list words = self.analyser.query_words(text)
        if synonyms is not None:
            return list(synonyms.spans(words))
        return [((word,), ((word,),)) for word in words]

    cdef bint are_stop_words_scored(self, list spans) except -1:
        """They are in a query that has no other word."""
        for _, alternatives in spans:
            for phrase in alternatives:
                if scored_words(phrase, False):
                    return False
        return self.analyser.scores_stop_words

    cdef Clauses restrict(self, query, Boosts boosts, synonyms, double deadline):
        if not self.word_fields:
            raise ValueError(NO_TEXT)
        cdef Clauses clauses = Clauses.__new__(Clauses, self.word_fields)
        for text in query.must:
            check_deadline(deadline)
            self.add_clause(clauses, text, False, synonyms)
        for text in query.must_not:
            check_deadline(deadline)
            self.add_clause(clauses, text, True, synonyms)
        if query.min_match is not None:
            self.add_min_match(clauses, query, boosts, synonyms)
        return clauses

    cdef int add_clause(self, Clauses clauses, str text, bint is_excluded, synonyms) except -1:
        cdef list spans = self.spans_of(text, synonyms)
        if not spans:
            raise ValueError(f"the clause {brief(text)} has no word")
        # The last character of a run without spaces is in the run's last pair of characters too.
        if len(spans) > 1 and not spans[len(spans) - 1][0][0].terms:
            spans.pop()
        if not self.schema.positions:
            spans = self.without_positions(text, spans)
        return clauses.add(spans, is_excluded)

    cdef list without_positions(self, str text, list spans):
        """A clause must then be one word, and only its spellings and synonyms of one term count."""
        (typed, alternatives), word = spans[0], spans[0][0][0]
        if word.is_stop_word and len(spans) == len(typed) == 1 and not self.has_stop_words:
            raise ValueError(f"{brief(text)} is a stop word, which this index left out. {REBUILD}")
        alternatives = [single for phrase in alternatives if (single := as_one_term(phrase))]
        if len(spans) > 1 or not (alternatives and as_one_term(typed)):
            advice = REBUILD if self.schema.bm25 else "Phrases need a search field of text"
            raise ValueError(
                f"{brief(text)} is a phrase, but this index has no positions. {advice}")
        return [(typed, alternatives)]

    cdef int add_min_match(self, Clauses clauses, query, Boosts boosts, synonyms) except -1:
        cdef list spans = [], spellings
        cdef dict words = {}  # by the terms that it scores: the spellings that count as that word
        if not boosts.of_words:
            raise ValueError("min_match counts words in the fields that score, but none has text")
        for text, _ in self.texts_of(query):
            spans += self.spans_of(text, synonyms)
        cdef bint with_stop_words = self.are_stop_words_scored(spans)
        for typed, alternatives in spans:
            spellings = []
            for phrase in alternatives:
                if phrase != typed:
                    spellings += spellings_of(scored_words(phrase, with_stop_words))
            for word in scored_words(typed, with_stop_words) or (typed if spellings else ()):
                own = word.spellings if typed in alternatives else ()
                words.setdefault(word.terms, []).extend([*own, *spellings])
        least = len(words) if query.min_match == "all" else query.min_match
        return clauses.count(list(words.values()), least, [field for field, _ in boosts.of_words])


cdef list scored_words(phrase, bint with_stop_words):
    return [word for word in phrase if word.terms and (with_stop_words or not word.is_stop_word)]


cdef list spellings_of(list words):
    """Each way to spell all the words. There are enough here to pass the limit, if there can be."""
    if not words:
        return []
    ways = islice(product(*[word.spellings for word in words]), MAX_CLAUSE_TERMS + 1)
    return [tuple(chain(*way)) for way in ways]


cdef tuple as_one_term(phrase):
    """The phrase with only its spellings of one term, or None if it has none."""
    if len(phrase) == 1:
        spellings = tuple([each for each in phrase[0].spellings if len(each) == 1])
        if spellings:
            return (replace(phrase[0], spellings=spellings),)
    return None
