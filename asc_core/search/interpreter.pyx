"""Reads a query in the terms of one index: what to score in which fields, and what a hit needs.

Everything here raises ValueError for a query that the index cannot take.
"""

cimport cython

from asc_core.deadlines cimport check_deadline

from difflib import get_close_matches
from reprlib import repr as brief

from asc_contract.errors import OptionError
from asc_contract.limits import MAX_QUERY_CHARACTERS
from asc_contract.query import too_long
from asc_core.analysis import Analyser
from asc_core.reading.weights import pack_vector, unpack_vector

cdef object ONCE = 1.0  # most terms share this object, rather than allocate a count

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
    """The search fields that one search scores, with their boosts."""


@cython.final
cdef class Interpreter:
    def __init__(self, schema, synonyms):
        self.schema, self.synonyms = schema, synonyms
        self.has_vectors, self.has_positions = schema.kind != "text", schema.positions
        self.word_fields = schema.text_fields
        if schema.analysis:
            analyser = Analyser(schema.analysis)
            self.terms_of, self.words_of = analyser.terms, analyser.query_words
            self.scores_stop_words = analyser.scores_stop_words
            self.has_stop_words = schema.positions or (self.word_fields and self.scores_stop_words)
            # An index of vectors alone has an analysis only if their terms are words.
            self.word_fields = self.word_fields or list(range(len(schema.fields)))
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
        boosts.word_fields = [field for field, _ in boosts.of_words]
        self.last_boosts = given, boosts
        return boosts

    cdef list read(self, query, double deadline):
        """Each text's words and weight. In an index of text, a vector's keys are texts."""
        if self.words_of is None:
            return []
        cdef list texts = [(self.words_of(query.text, deadline), 1.0)]
        if self.has_vectors or query.vector is None:
            return texts
        size = sum([len(str(text)) for text in query.vector])
        if size > MAX_QUERY_CHARACTERS:
            raise too_long(size)
        for text, weight in sorted(unpack_vector(*pack_vector(query.vector)).items()):
            check_deadline(deadline)
            texts.append((self.words_of(text, deadline), weight))
        return texts

    cdef WeightedTerms weigh(self, text, vector, list texts, Boosts boosts, synonyms,
                             double deadline):
        """`texts` are from `read`. A plain text needs none, and is quicker without them."""
        cdef dict counts = {}, weights = vector if self.has_vectors else None
        cdef list by_field
        cdef Py_ssize_t size
        if weights is None and self.needs_encoding and boosts.of_vectors and text.strip():
            raise ValueError(ENCODE_FIRST)
        if self.terms_of is None:
            if text.strip():
                raise ValueError(NO_ENCODER)
        elif texts is None:
            for term in <list>self.terms_of(text, deadline):
                size = len(counts)
                count = counts.setdefault(term, ONCE)
                if len(counts) == size:
                    counts[term] = count + ONCE
        else:
            counts = self.count_terms(texts, synonyms, deadline)
        if counts and weights and self.schema.bm25 is None:  # both are for the same fields
            weights = unpack_vector(*pack_vector(weights))
            counts, weights = {}, weights | {t: n + weights.get(t, 0) for t, n in counts.items()}
        by_field = [(field, boost, counts) for field, boost in boosts.of_words] if counts else []
        if weights:
            by_field += [(field, boost, weights) for field, boost in boosts.of_vectors]
        return WeightedTerms.__new__(WeightedTerms, by_field)

    cdef dict count_terms(self, list texts, synonyms, double deadline):
        cdef dict counts = {}
        cdef list words
        cdef Word word
        if synonyms is not None:
            texts = [(synonyms.for_scores(words, deadline), weight) for words, weight in texts]
        cdef bint with_stop_words = self.are_stop_words_scored(texts)
        for words, weight in texts:
            for word in words:
                check_deadline(deadline)
                if with_stop_words or not word.is_stop_word:
                    for term in word.terms:
                        counts[term] = counts[term] + weight if term in counts else weight
        return counts

    cdef bint are_stop_words_scored(self, list texts) except -1:
        """They are in a query that has no other word."""
        cdef list words
        cdef Word word
        for words, _ in texts:
            for word in words:
                if not word.is_stop_word:
                    return False
        return self.scores_stop_words

    cdef Clauses restrict(self, query, list texts, Boosts boosts, synonyms, double deadline):
        if not self.word_fields:
            raise ValueError(NO_TEXT)
        cdef Clauses clauses = Clauses.__new__(Clauses, self.word_fields)
        cdef Py_ssize_t at, required = len(query.must)
        for at, text in enumerate([*query.must, *query.must_not]):
            check_deadline(deadline)
            words = texts[0][0] if text == query.text else self.words_of(text, deadline)
            clauses.add(self.clause_words(text, words, synonyms, deadline), at >= required)
        least = query.min_match
        if least is not None:
            if not boosts.word_fields:
                raise ValueError("min_match counts words in the fields that score; none has text")
            words = self.counted_words(texts, synonyms, deadline)
            clauses.count(words, len(words) if least == "all" else least, boosts.word_fields)
        return clauses

    cdef list clause_words(self, text, list words, synonyms, double deadline):
        if not words:
            raise ValueError(f"the clause {brief(text)} has no word")
        if words[len(words) - 1].is_tail:  # the word before it implies it
            words = words[:len(words) - 1]
        if len(words) == 1:
            words = [(<Word>words[0]).as_name()]
        if not self.has_positions:
            return [self.without_positions(text, words, synonyms, deadline)]
        return words if synonyms is None else synonyms.for_clause(words, deadline)

    cdef Word without_positions(self, text, list words, synonyms, double deadline):
        """A clause must then be one word, and only its spellings and synonyms of one term count."""
        cdef Word word = words[0]
        if len(words) == 1 and word.is_stop_word and not self.has_stop_words:
            raise ValueError(f"{brief(text)} is a stop word, which this index left out. {REBUILD}")
        if len(words) == 1 and synonyms is not None:
            word = synonyms.for_clause(words, deadline)[0]
        spellings = tuple([spelling for spelling in word.spellings if len(spelling) == 1])
        if len(words) > 1 or not spellings:
            advice = REBUILD if self.schema.bm25 else "Phrases need a search field of text"
            raise ValueError(
                f"{brief(text)} is a phrase, but this index has no positions. {advice}")
        return Word((), 0, 0, (), spellings)

    cdef list counted_words(self, list texts, synonyms, double deadline):
        """For each distinct word that scores, the spellings by which a document can have it."""
        cdef dict by_terms = {}
        cdef list words
        cdef Word word
        cdef bint with_stop_words = self.are_stop_words_scored(texts)
        for words, _ in texts:
            if synonyms is None:
                counted = [(word, word.loose_spellings()) for word in words]
            else:
                counted = synonyms.for_min_match(words, deadline)
            for word, spellings in counted:
                if not word.is_tail and (with_stop_words or not word.is_stop_word):
                    earlier = by_terms.setdefault(word.terms, spellings)
                    if earlier is not spellings:
                        by_terms[word.terms] = tuple(dict.fromkeys(earlier + spellings))
        return list(by_terms.values())
