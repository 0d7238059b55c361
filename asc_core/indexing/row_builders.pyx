"""Turns one search field's contents into the rows of a sparse matrix."""

cimport cython
from cpython cimport array
from libc.stdint cimport uint32_t

from asc_core.analysis.words cimport Word
from asc_core.indexing.interner cimport Interner
from asc_core.reading.weights cimport TERM_END
from asc_core.storage.positions cimport MAX_FREQUENCY, MAX_POSITION, SPAN_BITS

import array

import numpy as np

from asc_core.reading.weights import join_terms
from asc_core.rows import Rows

cdef enum:
    # The cache's limit: 64 MiB of chunks, in units of 4 bytes. Those millions cover most text.
    REMEMBERED_CHUNKS = 1 << 24


cdef struct Chunk:
    # What lies between two spaces, as analysed.
    uint32_t first_token, end_token
    uint32_t width, length  # in positions, and as BM25 counts


cdef struct Token:
    uint32_t posting  # counted from its row's first
    uint32_t occurrence


cdef class RowBuilder:
    """Collects one row per document. Terms are numbered as they first appear."""

    cdef Interner terms
    cdef array.array offsets, columns, weights

    def __init__(self):
        self.terms = Interner()
        self.offsets = array.array("q", [0])
        self.columns, self.weights = array.array("I"), array.array("f")

    def add(self, content):
        self.terms.add_all(content.terms or b"", TERM_END, self.columns)
        self.weights.frombytes(content.weights)
        self.offsets.append(len(self.columns))

    def names(self):
        return [self.terms.name(number) for number in range(self.terms.count)]

    def rows(self):
        return Rows(np.asarray(self.offsets), np.asarray(self.columns), np.asarray(self.weights),
                    self.terms.count, self.all_occurrences())

    def lengths(self):
        return None

    cdef all_occurrences(self):
        return None


@cython.final
cdef class TextRowBuilder(RowBuilder):
    """Rows of term frequencies. No word spans a space, so each distinct chunk is analysed once."""

    cdef object analyser
    cdef bint keeps_positions, keeps_stop_words
    cdef array.array row_lengths, occurrences
    cdef array.array latest  # by term: the index of its last posting in `columns`
    # The cache: the chunks' text, a Chunk for each, and their tokens.
    cdef Interner chunk_texts
    cdef array.array chunks, token_terms, token_occurrences
    # The row under way.
    cdef array.array tokens, ends
    cdef size_t position
    cdef Py_ssize_t token_count

    def __init__(self, analyser, keeps_positions):
        super().__init__()
        self.analyser, self.keeps_positions = analyser, keeps_positions
        self.keeps_stop_words = keeps_positions or analyser.scores_stop_words
        self.row_lengths, self.occurrences = array.array("I"), array.array("I")
        self.latest, self.tokens, self.ends = array.array("q"), array.array("Q"), array.array("I")
        self.forget_chunks()

    def add(self, content):
        """Raises ValueError if the field is too long for its positions."""
        cdef Py_ssize_t length = 0, row_start = len(self.columns)
        if content.terms is not None:  # analysed already
            RowBuilder.add(self, content)
            self.occurrences.frombytes(content.occurrences)
            self.row_lengths.append(content.length)
            return
        self.position = self.token_count = 0
        for text in content.texts:
            length += self.add_text(self.analyser.unwrapped(text), row_start)
            self.position += 1  # so that no phrase runs from one value of a list into the next
        if self.keeps_positions:
            self.group_occurrences(row_start)
        self.offsets.append(len(self.columns))
        self.row_lengths.append(length)

    def lengths(self):
        return np.asarray(self.row_lengths)

    cdef all_occurrences(self):
        return np.asarray(self.occurrences) if self.keeps_positions else None

    cdef Py_ssize_t add_text(self, str text, Py_ssize_t row_start) except -1:
        """Counts the text's tokens into the row, and returns its length."""
        cdef Py_ssize_t i, length = 0
        cdef array.array numbers = array.array("I")
        cdef Chunk chunk
        cdef uint32_t j
        if max(len(self.chunk_texts.entries), len(self.token_terms)) > REMEMBERED_CHUNKS:
            self.forget_chunks()
        cdef size_t number, known = self.chunk_texts.count
        self.chunk_texts.add_all(text.encode(), ord(" "), numbers)
        for number in range(known, self.chunk_texts.count):
            self.analyse(self.chunk_texts.name(number).decode())
        for i in range(len(numbers)):
            chunk = (<Chunk *>self.chunks.data.as_uints)[numbers.data.as_uints[i]]
            if self.position + chunk.width > MAX_POSITION:
                raise ValueError(f"a field has more than {MAX_POSITION:,} words")
            for j in range(chunk.first_token, chunk.end_token):
                self.count(self.token_terms.data.as_uints[j], row_start,
                           self.token_occurrences.data.as_uints[j] + (self.position << SPAN_BITS))
            self.position += chunk.width
            length += chunk.length
        return length

    cdef forget_chunks(self):
        self.chunk_texts, self.chunks = Interner(), array.array("I")
        self.token_terms, self.token_occurrences = array.array("I"), array.array("I")

    cdef analyse(self, str chunk):
        cdef size_t start, end, width = 0, length = 0, first_token = len(self.token_terms)
        cdef list terms = []
        cdef Word word
        for word in self.analyser.words(chunk):
            if self.keeps_stop_words or not word.is_stop_word:
                for term, start, end in word.tokens:
                    terms.append(term.encode())
                    self.token_occurrences.append(
                        <uint32_t>((width + start) << SPAN_BITS | end - start - 1))
            width += word.width
            length += word.length
        self.terms.add_all(join_terms(terms), TERM_END, self.token_terms)
        self.chunks.fromlist([first_token, len(self.token_terms), width, length])
        while <size_t>len(self.latest) < self.terms.count:
            self.latest.append(-1)

    cdef inline int count(self, uint32_t term, Py_ssize_t row_start,
                          uint32_t occurrence) except -1:
        cdef Py_ssize_t at = self.latest.data.as_longlongs[term]
        if at < row_start:
            at = self.latest.data.as_longlongs[term] = len(self.columns)
            array.resize_smart(self.columns, at + 1)
            array.resize_smart(self.weights, at + 1)
            self.columns.data.as_uints[at] = term
            self.weights.data.as_floats[at] = 0
        if self.weights.data.as_floats[at] < <int>MAX_FREQUENCY:
            self.weights.data.as_floats[at] += 1
            if self.keeps_positions:
                if self.token_count == len(self.tokens):
                    array.resize_smart(self.tokens, 2 * self.token_count + 1)
                (<Token *>self.tokens.data.as_voidptr)[self.token_count] = Token(at - row_start,
                                                                                 occurrence)
                self.token_count += 1
        return 0

    cdef int group_occurrences(self, Py_ssize_t row_start) except -1:
        """Appends the row's occurrences posting by posting: a counting sort of its tokens."""
        cdef Py_ssize_t i, postings = len(self.columns) - row_start, done = len(self.occurrences)
        cdef const Token *tokens = <Token *>self.tokens.data.as_voidptr
        cdef uint32_t end = 0
        array.resize_smart(self.ends, postings)
        array.resize_smart(self.occurrences, done + self.token_count)
        cdef uint32_t *ends = self.ends.data.as_uints
        for i in range(postings):
            ends[i] = end
            end += <uint32_t>self.weights.data.as_floats[row_start + i]
        for i in range(self.token_count):
            self.occurrences.data.as_uints[done + ends[tokens[i].posting]] = tokens[i].occurrence
            ends[tokens[i].posting] += 1
        return 0
