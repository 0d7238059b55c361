"""The default analysis: the `words` tokeniser from revision 2 on.

Text is split at spaces into chunks. Most are one ordinary word, to which no rule applies but case
and stemming, and those take a short cut.
"""

from libc.math cimport INFINITY

from asc_core.analysis.words cimport single_word
from asc_core.deadlines cimport check_deadline

import re
from itertools import repeat
from string import punctuation

from asc_core.analysis.boundaries import MAX_WORD_CHARACTERS, WordFinder, unwrapped
from asc_core.analysis.compounds import undivided_word, word_of
from asc_core.analysis.folding import normalised
from asc_core.analysis.language import OPERATORS, Language
from asc_core.analysis.unspaced import UNSPACED_RUN, bigram_words
from asc_core.analysis.words import STOP_MARK

cdef Py_ssize_t LONGEST = MAX_WORD_CHARACTERS
SHORT_CODE = re.compile(r"\(?([A-Za-z]{1,3}[0-9]{1,2})[.,;:?)]?")
cdef enum:
    # All the rules take about 30 µs a chunk, and queries repeat their chunks. This is a few MB.
    CHUNKS_KEPT = 4096
    LONGEST_KEPT = 24
    LONGEST_ABBREVIATION = 4
    LONGEST_STOP_NAME = 2  # IT and AS may be names, but THE and FOR seldom are


cdef class WordRules:
    scores_stop_words = True

    cdef object language, finder, fold, stems
    cdef frozenset stop_words
    cdef bint keeps_apostrophes
    cdef dict recent  # the words of queries' unusual chunks

    def __init__(self, analysis):
        self.recent = {}
        self.language = language = Language(analysis)
        self.finder = WordFinder(language.keeps_apostrophes)
        self.fold, self.stems = language.fold, language.stems
        self.stop_words, self.keeps_apostrophes = language.stop_words, language.keeps_apostrophes

    def unwrapped(self, text):
        return unwrapped(text)

    def words(self, str text):
        cdef list words = []
        for chunk in text.split(" "):
            ordinary = self.ordinary_word(chunk)
            if ordinary is None:
                words += self.by_all_rules(chunk, INFINITY)
            else:
                words.append(self.word(ordinary))
        return words

    cpdef list query_words(self, text, double deadline=INFINITY):
        cdef list words = [], chunks = self.query_chunks(text)
        cdef Py_ssize_t at
        for at in range(len(chunks)):
            ordinary = self.ordinary_word(chunks[at])
            if ordinary is None:
                words += self.in_query(chunks, at, deadline)
            else:
                words.append(self.word(ordinary))
        return words

    def terms(self, text, double deadline=INFINITY):
        cdef list terms = [], unstemmed = [], chunks = self.query_chunks(text)
        cdef Py_ssize_t at
        for at in range(len(chunks)):
            ordinary = self.ordinary_word(chunks[at])
            pieces = self.ordinary_pieces(chunks[at]) if ordinary is None else (ordinary,)
            if pieces is None:
                terms += self.stems(unstemmed)
                terms += [term for word in self.in_query(chunks, at, deadline)
                          if not word.is_stop_word for term in word.terms]
                unstemmed = []
            else:
                for piece in pieces:
                    if piece not in self.stop_words:
                        unstemmed.append(piece)
        terms += self.stems(unstemmed)
        return terms or [term for word in self.query_words(text, deadline) for term in word.terms]

    cpdef list ordinary_pieces(self, str chunk):
        """Ordinary words score the same with hyphens or slashes between them as with spaces, and a
        short code such as p53 scores like one of them. Returns None for any other chunk."""
        cdef list pieces = []
        if len(chunk) > LONGEST:
            return None
        for piece in chunk.replace("/", "-").split("-"):
            ordinary = self.ordinary_word(piece)
            if ordinary is None:
                code = SHORT_CODE.fullmatch(piece)
                if code is None:
                    return None
                ordinary = self.fold(code[1])
            pieces.append(ordinary)
        return pieces

    cdef list query_chunks(self, text):
        cdef list chunks = (text if text.isprintable() else unwrapped(text)).strip().split(" ")
        if len(chunks) > 1 and text.isupper() and self.is_shouted(chunks):
            return list(map(self.fold, chunks))
        return chunks

    cdef bint is_shouted(self, list chunks) except -1:
        """Whether a query in capitals is ordinary text, rather than abbreviations such as IT HR."""
        words = list(filter(str.isalpha, [self.fold(chunk.strip(punctuation)) for chunk in chunks]))
        stop_words = [word for word in words if word in self.stop_words and word not in OPERATORS]
        return (len(stop_words) > 1 or max(map(len, stop_words), default=0) > LONGEST_STOP_NAME
                or max(map(len, words), default=0) > LONGEST_ABBREVIATION)

    cdef list in_query(self, list chunks, Py_ssize_t at, double deadline):
        """A lone capital is a name in "vitamin A", but not at the start of a sentence."""
        chunk = chunks[at]
        is_first = at == 0 or chunks[at - 1].endswith((".", "?", "!", ":"))
        if is_first and at + 1 < len(chunks) and len(chunk.lstrip("\"'(\u201c")) == 1:
            chunk = self.fold(chunk)
        check_deadline(deadline)
        words = self.recent.get(chunk)
        if words is None:
            words = self.by_all_rules(chunk, deadline)
            if len(self.recent) >= CHUNKS_KEPT:
                self.recent.clear()
            if len(chunk) <= LONGEST_KEPT:
                self.recent[chunk] = words
        return words

    cpdef str ordinary_word(self, str chunk):
        """The chunk's one word, folded; or None if the chunk needs all the rules."""
        cdef Py_ssize_t i, start = 0, end = len(chunk), capitals = 0, digits = 0
        cdef Py_UCS4 character
        # A dot before a word (.NET) and a sign after one (C++) have rules of their own.
        while start < end and is_punctuation(chunk[start]) and chunk[start] != ".":
            start += 1
        while start < end and is_punctuation(chunk[end - 1]) and chunk[end - 1] not in "+#":
            end -= 1
        if not 0 < end - start <= LONGEST:
            return None
        for i in range(start, end):
            character = chunk[i]
            if is_capital(character):
                capitals += 1
            elif is_digit(character):
                digits += 1
            elif character == "'":
                # The last character is no apostrophe, so this one has another character after it.
                if not (self.keeps_apostrophes and is_small(chunk[i + 1])):
                    return None
            elif not is_small(character):
                return None
        if 0 < digits < end - start:
            return None
        if capitals == 0 and digits == 0:
            return chunk[start:end]
        word = self.fold(chunk[start:end])
        if capitals == end - start:
            return None if word in self.stop_words else word
        return word if capitals == is_capital(chunk[start]) else None

    cdef object word(self, str ordinary):
        if not ordinary.isascii():  # Turkish has folded a capital I
            return undivided_word(ordinary, self.language)
        if ordinary in self.stop_words:
            return single_word(ordinary + STOP_MARK, True)
        return single_word(self.stems((ordinary,))[0], False)

    cdef list by_all_rules(self, str chunk, double deadline):
        cdef list words = []
        language = self.language
        text = normalised(chunk, language.keeps_non_joiner)
        for at, piece in enumerate([text] if text.isascii() else UNSPACED_RUN.split(text)):
            if at % 2:
                found = bigram_words(piece, language.main_term)
            else:
                found = map(word_of, self.finder.find(piece), repeat(language))
            for word in found:
                check_deadline(deadline)
                words.append(word)
        return words


cdef inline bint is_capital(Py_UCS4 character) noexcept:
    return "A" <= character <= "Z"


cdef inline bint is_small(Py_UCS4 character) noexcept:
    return "a" <= character <= "z"


cdef inline bint is_digit(Py_UCS4 character) noexcept:
    return "0" <= character <= "9"


cdef inline bint is_punctuation(Py_UCS4 character) noexcept:
    return character < 128 and not (
        is_small(character) or is_capital(character) or is_digit(character))
