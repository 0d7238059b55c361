"""Turns one search field's contents into the rows of a sparse matrix."""

cimport cython
from cpython cimport array
from libc.stdint cimport uint32_t

from asc_core.analysis.words cimport Word
from asc_core.indexing.interner cimport Interner
from asc_core.reading.weights cimport TERM_END
from asc_core.simd.kernels cimport prefetch
from asc_core.storage.positions cimport MAX_FREQUENCY, MAX_POSITION, SPAN_BITS

import array

import numpy as np

from asc_core.reading.weights import join_terms
from asc_core.rows import Rows

cdef enum:
    # The cache's limit: 32 MiB of chunks, in units of 4 bytes. That million covers most text.
    REMEMBERED_CHUNKS = 1 << 23


cdef struct Token:
    uint32_t key  # a term of the cache or, in the row under way, a posting counted from its first
    uint32_t occurrence


cdef struct Chunk:
    # What lies between two spaces, as analysed.
    Token token  # its first, which is mostly its only one
    uint32_t first_token, end_token
    uint32_t width, length  # in positions, and as BM25 counts


cdef class RowBuilder:
    """Collects one row per document. A batch's terms are numbered as they first appear in it."""

    cdef Interner terms
    cdef array.array offsets, columns, weights, lengths, occurrences

    def __init__(self):
        self.terms = Interner()
        self.start_batch()

    def add(self, content):
        self.terms.add_all(content.terms or b"", TERM_END, self.columns)
        self.weights.frombytes(content.weights)
        self.offsets.append(len(self.columns))

    def take(self):
        """Ends a batch. Returns its terms joined, its rows and, for text, their lengths."""
        terms, self.terms = self.terms, Interner()
        return self.end_batch(terms, np.arange(len(terms), dtype=np.uint32), False)

    cdef start_batch(self):
        self.offsets, self.weights = array.array("q", [0]), array.array("f")
        self.columns, self.lengths, self.occurrences = map(array.array, "III")

    cdef end_batch(self, Interner terms, used, bint with_occurrences):
        rows = Rows(np.asarray(self.offsets), np.asarray(self.columns), np.asarray(self.weights),
                    len(used), np.asarray(self.occurrences) if with_occurrences else None)
        lengths = np.asarray(self.lengths)
        self.start_batch()
        return terms.joined(used), rows, lengths


@cython.final
cdef class TextRowBuilder(RowBuilder):
    """Rows of term frequencies. No word spans a space, so each distinct chunk is analysed once."""

    cdef object analyser
    cdef bint keeps_positions, keeps_stop_words
    # The cache outlasts a batch: `terms`, the chunks' text, a Chunk for each, and their tokens.
    cdef Interner chunk_texts
    cdef array.array chunks, token_terms, token_occurrences
    cdef array.array latest  # by term: the index of its last posting in the batch, or -1
    # The row under way.
    cdef array.array numbers, tokens, ends
    cdef size_t position
    cdef Py_ssize_t token_count

    def __init__(self, analyser, keeps_positions):
        super().__init__()
        self.analyser, self.keeps_positions = analyser, keeps_positions
        self.keeps_stop_words = keeps_positions or analyser.scores_stop_words
        self.numbers, self.tokens, self.ends = map(array.array, "IQI")
        self.forget()

    def add(self, content):
        """Raises ValueError if the field is too long for its positions."""
        cdef Py_ssize_t length = 0, row_start = len(self.columns)
        if content.terms is not None:  # analysed already
            RowBuilder.add(self, content)
            self.occurrences.frombytes(content.occurrences)
            self.lengths.append(content.length)
            return
        self.position = self.token_count = 0
        for text in content.texts:
            length += self.add_text(self.analyser.unwrapped(text), row_start)
            self.position += 1  # so that no phrase runs from one value of a list into the next
        if self.keeps_positions:
            self.group_occurrences(row_start)
        self.offsets.append(len(self.columns))
        self.lengths.append(length)

    def take(self):
        used = renumbered(self.columns, self.terms.count)
        batch = self.end_batch(self.terms, used, self.keeps_positions)
        if max(len(self.chunk_texts.entries), len(self.terms.entries),
               len(self.token_terms)) > REMEMBERED_CHUNKS:
            self.forget()
        np.asarray(self.latest)[:] = -1
        return batch

    cdef Py_ssize_t add_text(self, str text, Py_ssize_t row_start) except -1:
        """Counts the text's tokens into the row, and returns its length."""
        cdef Py_ssize_t length = 0
        cdef size_t number, known = self.chunk_texts.count
        cdef const Chunk *chunk
        cdef uint32_t j
        array.resize_smart(self.numbers, 0)
        cdef size_t count = self.chunk_texts.add_all(text.encode(), ord(" "), self.numbers)
        for number in range(known, self.chunk_texts.count):
            self.analyse(self.chunk_texts.name(number).decode())
        cdef const Chunk *chunks = <Chunk *>self.chunks.data.as_uints
        for number in self.numbers.data.as_uints[:count]:
            prefetch(chunks + number)
        for number in self.numbers.data.as_uints[:count]:
            prefetch(self.latest.data.as_ints + chunks[number].token.key)
        for number in self.numbers.data.as_uints[:count]:
            chunk = chunks + number
            if self.position + chunk.width > MAX_POSITION:
                raise ValueError(f"a field has more than {MAX_POSITION:,} words")
            if chunk.first_token < chunk.end_token:
                self.count(chunk.token, row_start)
            for j in range(chunk.first_token + 1, chunk.end_token):
                self.count(self.token_at(j), row_start)
            self.position += chunk.width
            length += chunk.length
        return length

    cdef forget(self):
        self.terms, self.chunk_texts = Interner(), Interner()
        self.chunks, self.token_terms, self.token_occurrences = map(array.array, "III")
        self.latest = array.array("i")

    cdef inline Token token_at(self, size_t index) noexcept:
        return Token(self.token_terms.data.as_uints[index],
                     self.token_occurrences.data.as_uints[index])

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
        cdef Chunk analysed = Chunk(Token(0, 0), first_token, len(self.token_terms), width, length)
        if terms:
            analysed.token = self.token_at(first_token)
        array.extend_buffer(self.chunks, <char *>&analysed, sizeof(Chunk) // sizeof(uint32_t))
        while <size_t>len(self.latest) < self.terms.count:
            self.latest.append(-1)

    cdef inline int count(self, Token token, Py_ssize_t row_start) except -1:
        cdef Py_ssize_t at = self.latest.data.as_ints[token.key]
        if at < row_start:
            at = self.latest.data.as_ints[token.key] = len(self.columns)
            array.resize_smart(self.columns, at + 1)
            array.resize_smart(self.weights, at + 1)
            self.columns.data.as_uints[at] = token.key
            self.weights.data.as_floats[at] = 0
        if self.weights.data.as_floats[at] < <int>MAX_FREQUENCY:
            self.weights.data.as_floats[at] += 1
            if self.keeps_positions:
                if self.token_count == len(self.tokens):
                    array.resize_smart(self.tokens, 2 * self.token_count + 1)
                (<Token *>self.tokens.data.as_voidptr)[self.token_count] = Token(
                    at - row_start, token.occurrence + (self.position << SPAN_BITS))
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
            self.occurrences.data.as_uints[done + ends[tokens[i].key]] = tokens[i].occurrence
            ends[tokens[i].key] += 1
        return 0


cdef renumbered(uint32_t[::1] columns, size_t width):
    """Numbers the terms of `columns` as they first appear. Returns their earlier numbers."""
    cdef uint32_t[::1] numbers = np.zeros(width, np.uint32)  # each new number, plus 1
    cdef uint32_t[::1] used = np.empty(columns.shape[0], np.uint32)
    cdef Py_ssize_t i, count = 0
    for i in range(columns.shape[0]):
        if not numbers[columns[i]]:
            used[count] = columns[i]
            count += 1
            numbers[columns[i]] = count
        columns[i] = numbers[columns[i]] - 1
    return np.asarray(used)[:count]
