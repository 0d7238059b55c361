"""The default analysis: the `words` tokeniser from revision 2 on.

Text is split at spaces into chunks, and each chunk is analysed alone.
"""

cimport cython
from cpython.unicode cimport PyUnicode_1BYTE_DATA
from libc.math cimport INFINITY
from libc.stdint cimport uint8_t

from asc_core.analysis.boundaries cimport MAX_WORD_CHARACTERS, end_of_word, start_of_word, unwrapped
from asc_core.analysis.characters cimport NOT_ASCII, UNSPACED, Span, is_ascii, kinds_in, span_of
from asc_core.analysis.compounds cimport scores_of, spans_of, word_of
from asc_core.analysis.folding cimport normalised
from asc_core.analysis.language cimport Language, scored_term
from asc_core.analysis.words cimport Word, is_marked
from asc_core.deadlines cimport check_deadline

from string import punctuation

from asc_core.analysis.language import OPERATORS
from asc_core.analysis.unspaced import UNSPACED_RUN, bigram_sources, bigram_words

cdef enum:
    LONGEST_ABBREVIATION = 4
    LONGEST_STOP_NAME = 2  # IT and AS may be names, but THE and FOR seldom are
    CHARACTERS_AT_ONCE = 1024  # learning as many new ones takes a few milliseconds

ctypedef Word (*MakeWord)(str text, Language language)


@cython.final
cdef class WordRules:
    scores_stop_words = True

    cdef Language language

    def __init__(self, analysis):
        self.language = Language(analysis)

    def unwrapped(self, text):
        return unwrapped(text)

    def words(self, str text not None):
        cdef list words = []
        for chunk in text.split(" ") if " " in text else (text,):
            self.add_chunk(chunk, word_of, words, INFINITY)
        return words

    def query_words(self, text, double deadline=INFINITY):
        cdef list words = []
        for chunk in self.query_chunks(text, deadline):
            self.add_chunk(chunk, word_of, words, deadline)
        return words

    def terms(self, text, double deadline=INFINITY):
        cdef list terms = [], stop_terms = [], words = []
        cdef Word word
        for chunk in self.query_chunks(text, deadline):
            ordinary = ordinary_word(chunk)
            if ordinary is not None:
                term = scored_term(self.language.terms(ordinary))
                (stop_terms if is_marked(term) else terms).append(term)
                continue
            self.add_chunk(chunk, scores_of, words, deadline)
            for word in words:
                (stop_terms if word.is_stop_word else terms).extend(word.terms)
            del words[:]
        return terms or stop_terms

    def prepared(self, text):
        cdef bint keeps_non_joiner = self.language.keeps_non_joiner
        cdef list chunks = unwrapped(text).split(" ")
        return " ".join([normalised(chunk, keeps_non_joiner) for chunk in chunks])

    def sourced_words(self, text):
        cdef list sourced = []
        for chunk in unwrapped(text).split(" "):
            self.add_chunk(chunk, word_of, sourced, INFINITY, True)
        return sourced

    cdef list query_chunks(self, text, double deadline):
        """Folds the chunks whose capitals do not make them names."""
        if not is_ascii(text):
            learn_characters(text, deadline)
        cdef list chunks = unwrapped(text).strip().split(" ")
        cdef Py_ssize_t at
        if len(chunks) > 1 and text.isupper() and self.is_shouted(chunks):
            return [self.language.fold(chunk) for chunk in chunks]
        # A lone capital is a name in "vitamin A", but not at the start of a sentence.
        for at in range(len(chunks) - 1):
            if is_one_character(chunks[at]) and starts_sentence(chunks, at):
                chunks[at] = self.language.fold(chunks[at])
        return chunks

    cdef bint is_shouted(self, list chunks) except -1:
        """Whether a query in capitals is ordinary text, rather than abbreviations such as IT HR."""
        cdef Language language = self.language
        folded = [language.fold(chunk.strip(punctuation)) for chunk in chunks]
        words = list(filter(str.isalpha, folded))
        stops = [word for word in words if word in language.stop_words and word not in OPERATORS]
        return (len(stops) > 1 or max(map(len, stops), default=0) > LONGEST_STOP_NAME
                or max(map(len, words), default=0) > LONGEST_ABBREVIATION)

    cdef int add_chunk(self, str chunk, MakeWord make, list words, double deadline,
                       bint with_sources=False) except -1:
        cdef str text = normalised(chunk, self.language.keeps_non_joiner)
        if is_ascii(text) or not kinds_in(text) & UNSPACED:
            return self.add_spaced(text, make, words, deadline, with_sources)
        for at, piece in enumerate(UNSPACED_RUN.split(text)):
            if at % 2:
                words_of = bigram_sources if with_sources else bigram_words
                for word in words_of(piece, self.language.main_term):
                    check_deadline(deadline)
                    words.append(word)
            else:
                self.add_spaced(piece, make, words, deadline, with_sources)
        return 0

    cdef int add_spaced(self, str text, MakeWord make, list words, double deadline,
                        bint with_sources) except -1:
        """Adds the words of normalised text whose scripts put spaces between them."""
        cdef Span span = span_of(text)
        cdef Py_ssize_t cut, end, start = start_of_word(span, 0)
        cdef Word word
        if span.kinds & NOT_ASCII:
            check_deadline(deadline)  # normalising may have been slow, and left no word
        while start < span.length:
            end = end_of_word(span, start, self.language.keeps_apostrophes)
            if end - start > MAX_WORD_CHARACTERS:
                for cut in range(start, end, MAX_WORD_CHARACTERS):
                    piece = text[cut:min(cut + MAX_WORD_CHARACTERS, end)]
                    self.add_spaced(piece, make, words, deadline, with_sources)
            else:
                source = text[start:end]
                word = make(source, self.language)
                words.append((word, source, spans_of(source, word)) if with_sources else word)
                # A lone ordinary word is too quick to be worth a look at the clock.
                if word.width > 1 or start > 0:
                    check_deadline(deadline)
            start = start_of_word(span, end)
        return 0


cdef int learn_characters(text, double deadline) except -1:
    """Otherwise the first scan of a long text would learn them all, and could not be stopped."""
    cdef Py_ssize_t start
    for start in range(0, len(text), CHARACTERS_AT_ONCE):
        kinds_in(<str>text[start:start + CHARACTERS_AT_ONCE])
        check_deadline(deadline)
    return 0


cdef inline str ordinary_word(str chunk):
    """Most chunks are ASCII letters with no capital after the first, and at most one punctuation
    mark after them. No rule divides those letters. Returns None for any other chunk."""
    cdef Py_ssize_t at, end = len(chunk)
    if not (end and is_ascii(chunk)):
        return None
    cdef const uint8_t *text = <const uint8_t *>PyUnicode_1BYTE_DATA(chunk)
    cdef bint is_ordinary = is_small(text[0] | 0x20)
    end -= text[end - 1] in b".,;:?)"
    for at in range(1, end):
        is_ordinary &= is_small(text[at])
    return chunk[:end] if is_ordinary and end <= MAX_WORD_CHARACTERS else None


cdef inline bint is_small(uint8_t character) noexcept:
    return <uint8_t>(character - ord("a")) < 26


cdef inline bint is_one_character(str chunk) noexcept:
    """Not counting any quotes and brackets that open it."""
    cdef Py_ssize_t at = 0
    while at < len(chunk) and chunk[at] in "\"'(\u201c":
        at += 1
    return at + 1 == len(chunk)


cdef bint starts_sentence(list chunks, Py_ssize_t at) except -1:
    return at == 0 or chunks[at - 1].endswith((".", "?", "!", ":"))
