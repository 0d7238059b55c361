"""What a stemmer and a list of stop words make of one word, or of one part of a word."""

cimport cython

from asc_core.analysis.folding cimport (
    normalised, without_accents, without_case, without_turkish_case,
)

from asc_core.analysis.stemmers import stemmer
from asc_core.analysis.words import STOP_MARK

# People type these in capitals out of a habit from other engines, and do not mean them as names.
OPERATORS = ("and", "or", "not")

cdef enum:
    # Stemming is half of a word's cost, and most words and parts are common ones. This is 4 MB.
    TEXTS_KEPT = 16384
    LONGEST_KEPT = 24


@cython.final
cdef class Language:
    def __init__(self, analysis):
        name = analysis.stemmer
        # In English an apostrophe is inside a word (don't), and in Turkish it marks a name's
        # ending for the stemmer. In French or Italian it joins two words.
        self.keeps_apostrophes = name in ("english", "porter", "turkish")
        # Persian's stemmer knows a verb's prefix by the non-joiner after it.
        self.keeps_non_joiner = name == "persian"
        self.is_turkish = name == "turkish"
        self.stemmer = stemmer(name)
        self.stemmer_reads_accents = name not in ("english", "porter", "none")
        self.stop_words, self.recent = {}, {}
        for word in analysis.stop_words:
            folded = self.fold(normalised(str(word), self.keeps_non_joiner))
            self.stop_words[folded] = (without_accents(folded) + STOP_MARK,)

    cdef str fold(self, str text):
        return without_turkish_case(text) if self.is_turkish else without_case(text)

    cdef tuple terms(self, str text):
        """The term that a phrase compares, and then any other that the text is indexed under."""
        cdef tuple terms = self.recent.get(text)
        if terms is None:
            terms = self.new_terms(text)
            if len(self.recent) >= TEXTS_KEPT:
                self.recent.clear()
            if len(text) <= LONGEST_KEPT:
                self.recent[text] = terms
        return terms

    cdef tuple new_terms(self, str text):
        cdef str folded = self.fold(text), bare = without_accents(folded)
        cdef tuple marked = self.stop_words.get(folded)
        if marked is not None:
            # No stem has capitals, so IT has a term to itself.
            is_name = text.isupper() and folded not in OPERATORS
            return (marked[0], bare.upper()) if is_name else marked
        if bare is folded:
            return (self.stem(folded),)
        term = self.stem(folded if self.stemmer_reads_accents else bare)
        # Typed without its accents, the word may have another stem, or be a stop word.
        if bare in self.stop_words:
            as_typed = bare + STOP_MARK
        else:
            as_typed = self.stem(bare) if self.stemmer_reads_accents else term
        return (term,) if as_typed == term else (term, as_typed)

    def main_term(self, str text):
        return self.terms(text)[0]

    cdef str stem(self, str folded):
        cdef str stem = self.stemmer(folded)
        if not self.stemmer_reads_accents:
            return stem
        return without_accents(stem) or without_accents(folded)  # a stemmer can leave nothing
