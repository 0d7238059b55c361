"""What an analyser makes of one word, for documents and for queries."""

cimport cython

# A stop word's term ends with this, which no other term holds. So "on" stays apart from the stem of
# "ones", and indexing stop words changes no other term's statistics.
STOP_MARK = chr(STOP_CHARACTER)
MAX_SPAN = LONGEST_SPAN


@cython.final
@cython.no_gc
cdef class Word:
    """What a reader takes for one word, such as "10-K". words.pxd lists what it holds."""

    def __init__(self, tokens, width, length, terms, spellings, is_stop_word=False):
        self.tokens, self.width, self.length = tokens, width, length
        self.terms, self.spellings, self.is_stop_word = terms, spellings, is_stop_word

    def __eq__(self, other):
        return isinstance(other, Word) and self.values() == (<Word>other).values()

    def __hash__(self):
        return hash(self.values())

    def __repr__(self):
        return f"Word{self.values()}"

    cdef tuple values(self):
        return self.tokens, self.width, self.length, self.terms, self.spellings, self.is_stop_word

    @property
    def is_tail(self):
        """Whether this is the last character of a run without spaces. It only fills a position."""
        return not self.terms

    cpdef Word as_name(self):
        """In a phrase, IT matches "it" and .NET "net". Alone or as a synonym, they are names."""
        if self.is_stop_word or not self.terms:
            return self
        name = self.terms[len(self.terms) - 1]
        if name.startswith(".") or (self.width == 1 and self.spellings[0][0].endswith(STOP_MARK)):
            return Word(self.tokens, self.width, self.length, self.terms, ((name,),))
        return self

    cpdef tuple loose_spellings(self):
        """The spellings that need no positions: a single term, or several that the word scores.

        Those of its other parts would find p53 in a text with p21 and 53.
        """
        if len(self.spellings) == len(self.terms) == 1:
            return (self.terms,)
        loose = [self.terms]
        for spelling in self.as_name().spellings:
            scored = tuple([term for term in spelling if not term.endswith(STOP_MARK)])
            if len(spelling) == 1 or (len(scored) > 1 and set(scored) <= set(self.terms)):
                loose.append(scored or spelling)
        return tuple(dict.fromkeys(loose))


cpdef Word single_word(str term, bint is_stop_word):
    """A word that has one term and one position."""
    cdef tuple terms = (term,)
    return new_word(((term, 0, 1),), 1, not is_stop_word, terms, (terms,), is_stop_word)


cdef Word new_word(tuple tokens, size_t width, size_t length, tuple terms, tuple spellings,
                   bint is_stop_word):
    """As the constructor, without the cost of a call from Python."""
    cdef Word word = Word.__new__(Word)
    word.tokens, word.width, word.length = tokens, width, length
    word.terms, word.spellings, word.is_stop_word = terms, spellings, is_stop_word
    return word
