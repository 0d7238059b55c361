"""What a hit must and must not have, laid out for a search to read without the GIL.

Words become conditions, which matcher.pyx turns into a bitmap before the search. A phrase becomes
a graph, for phrases.pyx, and a required one also makes a condition of each of its words.
"""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from libc.stdint cimport UINT64_MAX

from asc_core.search.terms cimport name_in_field

from asc_contract import limits

cdef size_t MAX_TERMS = limits.MAX_CLAUSE_TERMS


@cython.final
@cython.no_gc
cdef class Clauses:
    """Raises ValueError once it has too many terms."""

    def __cinit__(self, list fields):
        self.fields, self.width = fields, len(fields)
        self.owners, self.numbers, self.required_words = [], {}, []

    def __dealloc__(self):
        PyMem_Free(self.names.items)
        PyMem_Free(self.steps.items)
        PyMem_Free(self.edges.items)
        PyMem_Free(self.required.items)
        PyMem_Free(self.excluded.items)
        PyMem_Free(self.counted.items)
        PyMem_Free(self.phrases.items)

    cdef int add(self, list words, bint is_excluded) except -1:
        """Adds a clause of `must` or `must_not`."""
        cdef Word word = words[0]
        cdef bint is_phrase = len(words) > 1
        for spelling in word.spellings:
            is_phrase |= len(spelling) > 1
        if is_phrase:
            self.add_phrase(words, is_excluded)
        elif not is_excluded:
            self.required_words.append(word)
        if not (is_phrase and is_excluded):
            for word in words:
                self.add_condition(&self.excluded if is_excluded else &self.required,
                                   word.spellings, self.fields)
        return 0

    cdef int count(self, list words, least, list fields) except -1:
        """Requires `least` of the words, each given by its spellings, in these fields."""
        cdef bint takes_all = least == len(words)
        self.least = 0 if takes_all else min(least, len(words) + 1)
        for spellings in words:
            self.add_condition(&self.required if takes_all else &self.counted, spellings, fields)
        return 0

    cdef int add_condition(self, Array *conditions, tuple spellings, list fields) except -1:
        cdef Condition condition = Condition(self.steps.count, 0, UINT64_MAX)
        cdef Step *step = NULL
        cdef tuple spelling
        if len(fields) < len(self.fields):
            condition.fields = 0
            for field in fields:
                condition.fields |= 1ULL << <size_t>self.fields.index(field)
        for spelling in spellings:
            for term in spelling:
                step = <Step *>append(&self.steps, sizeof(Step), MAX_TERMS)
                step[0] = Step(self.number_of(term), False)
            step.ends_spelling = True
        condition.end_step = self.steps.count
        (<Condition *>append(conditions, sizeof(Condition), MAX_TERMS))[0] = condition
        return 0

    cdef int add_phrase(self, list words, bint is_excluded) except -1:
        cdef Phrase phrase = Phrase(self.edges.count, 0, FINISH + 1, is_excluded)
        cdef uint32_t source, target = START
        cdef Py_ssize_t i
        for i in range(len(words)):
            source, target = target, next_node(&phrase, FINISH, i + 1 == len(words))
            self.add_word(&phrase, words[i], source, target)
        phrase.end_edge = self.edges.count
        self.most_edges = max(self.most_edges, phrase.end_edge - phrase.first_edge)
        self.most_nodes = max(self.most_nodes, phrase.nodes)
        (<Phrase *>append(&self.phrases, sizeof(Phrase), MAX_TERMS))[0] = phrase
        return 0

    cdef int add_word(self, Phrase *phrase, Word word, uint32_t source,
                      uint32_t target) except -1:
        """Adds a path from `source` to `target` for each of the word's spellings."""
        cdef Edge edge
        cdef tuple spelling
        cdef Py_ssize_t i
        for spelling in word.spellings:
            edge.target = source
            for i, term in enumerate(spelling, 1):
                edge = Edge(self.number_of(term), edge.target,
                            next_node(phrase, target, i == len(spelling)))
                (<Edge *>append(&self.edges, sizeof(Edge), MAX_TERMS))[0] = edge
        return 0

    cdef uint32_t number_of(self, str term) except? 0:
        cdef size_t field
        number = self.numbers.get(term)
        if number is None:
            number = self.numbers[term] = len(self.numbers)
            for field in self.fields:
                (<Name *>append(&self.names, sizeof(Name), MAX_TERMS * self.width))[0] = (
                    name_in_field(term, field, self.owners))
        return number


cdef inline uint32_t next_node(Phrase *phrase, uint32_t last, bint is_last) noexcept:
    """The node that a step along a path leads to: a new one, until the path ends at `last`."""
    if is_last:
        return last
    phrase.nodes += 1
    return phrase.nodes - 1


cdef void *append(Array *array, size_t size, size_t most) except NULL:
    """Returns the address of a new item of this size."""
    cdef void *moved
    if array.count == most:
        raise ValueError(f"the query's clauses have more than {MAX_TERMS:,} terms")
    if array.count == array.room:
        moved = PyMem_Realloc(array.items, (2 * array.room + 8) * size)
        if moved == NULL:
            raise MemoryError
        array.items, array.room = moved, 2 * array.room + 8
    array.count += 1
    return <char *>array.items + (array.count - 1) * size
