cimport cython

from asc_core.analysis.words cimport Word
from asc_core.search.clauses cimport Clauses
from asc_core.search.terms cimport WeightedTerms


@cython.final
cdef class Boosts:
    # The fields that a search scores, each as (its number, its boost).
    cdef list of_words, of_vectors
    cdef list word_fields  # the numbers in `of_words`


@cython.final
cdef class Interpreter:
    cdef object schema, synonyms, terms_of, words_of
    cdef list word_fields  # the numbers of the fields whose terms are analysed words
    cdef bint has_vectors, has_positions, has_stop_words, scores_stop_words, needs_encoding
    cdef Boosts usual_boosts
    cdef tuple last_boosts  # an option's value, and the Boosts made from it

    cdef Boosts boosts(self, tuple given)
    cdef list read(self, query, double deadline)
    cdef WeightedTerms weigh(self, text, vector, list texts, Boosts boosts, synonyms,
                             double deadline)
    cdef dict count_terms(self, list texts, synonyms, double deadline)
    cdef bint are_stop_words_scored(self, list texts) except -1
    cdef Clauses restrict(self, query, list texts, Boosts boosts, synonyms, double deadline)
    cdef list clause_words(self, text, list words, synonyms, double deadline)
    cdef Word without_positions(self, text, list words, synonyms, double deadline)
    cdef list counted_words(self, list texts, synonyms, double deadline)
