"""Turns records into the rows of a sparse matrix."""

cimport cython
from cpython cimport array
from libc.stdint cimport uint32_t

from asc_core.indexing.interner cimport Interner
from asc_core.reading.weights cimport TERM_END

import array

import numpy as np

from asc_core.rows import Rows

cdef enum:
    # The word cache's limit: 64 MiB, in units of 4 bytes. Its millions of words cover most text.
    REMEMBERED_WORDS = 1 << 24


cdef class RowBuilder:
    """Collects one row per document. Terms are numbered as they first appear."""

    cdef Interner terms
    cdef array.array offsets, columns, weights

    def __init__(self):
        self.terms = Interner()
        self.offsets = array.array("q", [0])
        self.columns, self.weights = array.array("I"), array.array("f")

    def add(self, record):
        self.terms.add_all(record.terms, TERM_END, self.columns)
        self.weights.frombytes(record.weights)
        self.offsets.append(len(self.columns))

    def names(self):
        return [self.terms.name(number) for number in range(self.terms.count)]

    def rows(self):
        return Rows(np.asarray(self.offsets), np.asarray(self.columns), np.asarray(self.weights),
                    self.terms.count)

    def lengths(self):
        return np.empty(0, np.uint32)


@cython.final
cdef class TextRowBuilder(RowBuilder):
    """Rows of term frequencies. No term spans a space, so each distinct word is analysed once."""

    cdef object analyser
    cdef Interner words
    cdef array.array word_offsets, word_terms  # the terms of each cached word
    cdef array.array word_lengths  # by word: how many of its terms count in a document's length
    cdef array.array latest  # by term: the index of its last occurrence in `columns`
    cdef array.array row_lengths

    def __init__(self, analyser):
        super().__init__()
        self.analyser = analyser
        self.latest, self.row_lengths = array.array("q"), array.array("I")
        self.forget_words()

    def add(self, record):
        if record.length is None:
            self.row_lengths.append(self.add_text(
                self.analyser.unwrapped(f"{record.title} {record.text}")))
        else:
            RowBuilder.add(self, record)
            self.row_lengths.append(record.length)

    def lengths(self):
        return np.asarray(self.row_lengths)

    cdef Py_ssize_t add_text(self, str text) except -1:
        """Appends the text's row, and returns its length in tokens."""
        cdef Py_ssize_t i, j, length = 0, row_start = len(self.columns)
        cdef array.array words = array.array("I")
        cdef const long long *span
        if len(self.words.entries) > REMEMBERED_WORDS:
            self.forget_words()
        self.words.add_all(text.encode(), ord(" "), words)
        while <size_t>len(self.word_offsets) <= self.words.count:
            self.analyse(self.words.name(len(self.word_offsets) - 1).decode())
        for i in range(len(words)):
            span = self.word_offsets.data.as_longlongs + words.data.as_uints[i]
            for j in range(span[0], span[1]):
                self.count(self.word_terms.data.as_uints[j], row_start)
            length += self.word_lengths.data.as_uints[words.data.as_uints[i]]
        self.offsets.append(len(self.columns))
        return length

    cdef forget_words(self):
        self.words = Interner()
        self.word_offsets = array.array("q", [0])
        self.word_terms, self.word_lengths = array.array("I"), array.array("I")

    cdef analyse(self, str word):
        cdef list words = self.analyser.words(word)
        self.word_lengths.append(sum([each.length for each in words]))
        terms = [token.term.encode() for each in words for token in each.tokens]
        self.terms.add_all(bytes([TERM_END]).join(terms), TERM_END, self.word_terms)
        self.word_offsets.append(len(self.word_terms))
        while <size_t>len(self.latest) < self.terms.count:
            self.latest.append(-1)

    cdef inline int count(self, uint32_t term, Py_ssize_t row_start) except -1:
        cdef Py_ssize_t at = self.latest.data.as_longlongs[term]
        if at < row_start:
            at = self.latest.data.as_longlongs[term] = len(self.columns)
            array.resize_smart(self.columns, at + 1)
            array.resize_smart(self.weights, at + 1)
            self.columns.data.as_uints[at] = term
            self.weights.data.as_floats[at] = 0
        self.weights.data.as_floats[at] += 1
        return 0
