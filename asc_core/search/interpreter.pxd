cimport cython

from asc_core.search.clauses cimport Clauses
from asc_core.search.terms cimport WeightedTerms


@cython.final
cdef class Boosts:
    # The fields that a search scores, each as (its number, its boost).
    cdef list of_words, of_vectors


@cython.final
cdef class Interpreter:
    cdef object schema, analyser, synonyms
    cdef list word_fields  # the numbers of the fields whose terms are analysed words
    cdef bint has_vectors, has_stop_words, needs_encoding
    cdef Boosts usual_boosts
    cdef tuple last_boosts  # an option's value, and the Boosts made from it

    cdef Boosts boosts(self, tuple given)
    cdef WeightedTerms weigh(self, query, Boosts boosts, synonyms, double deadline)
    cdef list texts_of(self, query)
    cdef dict count_words(self, list texts, synonyms, double deadline)
    cdef list spans_of(self, str text, synonyms)
    cdef bint are_stop_words_scored(self, list spans) except -1
    cdef Clauses restrict(self, query, Boosts boosts, synonyms, double deadline)
    cdef int add_clause(self, Clauses clauses, str text, bint is_excluded, synonyms) except -1
    cdef list without_positions(self, str text, list spans)
    cdef int add_min_match(self, Clauses clauses, query, Boosts boosts, synonyms) except -1
