"""Cuts a text into chunks that have the same tokens alone as they do in the whole text.

Chunks are short, so they repeat, and their tokens can be remembered. Most are a word and its
punctuation. In a script without spaces each character is one, and is analysed with the next.
"""

cimport cython

from asc_core.analysis.characters cimport (
    CODE_POINTS, INVISIBLE, LETTER, MARK, NUMBER, STANDS_APART, UNSPACED, Kinds, kinds_in,
)
from asc_core.analysis.folding cimport normalised, without_accents, without_case
from asc_core.search.buffer cimport fixed
from asc_core.search.highlighting.text cimport continues, size_of

from unicodedata import category, normalize

import regex

from asc_core.analysis import unspaced

OPENERS = "!$%()*/<=>?@[\\]^{|}~"
# By tokeniser, the characters that it takes one or two at a time. Hangul's jamo join each other.
IDEOGRAPHS = {
    "words": rf"[{unspaced.UNSPACED}--\p{{Block=Hangul_Jamo}}]",
    "lucene": r"[[\p{Han}\p{Hiragana}]&&\p{L}&&\p{WB=Other}]",
    "spaces": r"(?!)",
}

cdef enum:
    LETTERS_BEFORE_A_FOOTNOTE = 3


@cython.final
cdef class Chunker:
    def __init__(self, analysis):
        self.owners = []
        self.roles = <Role *>fixed(self.owners, CODE_POINTS * sizeof(Role))
        self.is_ideograph = regex.compile(IDEOGRAPHS[analysis.tokeniser], regex.V1).match
        self.unwraps, self.has_openers = analysis.revision > 1, analysis.tokeniser != "spaces"
        for code in range(0x80):
            is_opener = self.has_openers and chr(code) in OPENERS
            self.roles[code] = BLANK if is_blank(code) else OPENER if is_opener else SOLID

    cdef Role learn(self, uint32_t code) except 0:
        cdef str character = chr(code), typed = normalised(character, False)
        cdef str folded = without_accents(without_case(typed))
        # The first revision folds by NFKC alone.
        cdef Kinds kinds = kinds_in(character + typed + normalize("NFKC", character))
        cdef Role role = SOLID
        if folded == character and self.is_ideograph(character):
            role = IDEOGRAPH
        elif kinds & STANDS_APART:
            role = STICKY | RAISED
        elif not typed or kinds & (UNSPACED | MARK | INVISIBLE):
            role = STICKY
        elif not kinds & (LETTER | NUMBER) and category(character)[0] in "PSZ":
            role = SOLID | INERT
        self.roles[code] = role
        return role

    cdef int chunk_at(self, Text text, size_t start, Chunk *chunk) except -1:
        """`start` is where a chunk starts."""
        cdef Role seen = 0, ignored = 0
        cdef size_t least = start - min(start, <size_t>LONGEST_CHUNK)
        cdef int _
        chunk.first = chunk.start = start
        chunk.last = chunk.end = self.end_of_chunk(text, start, &seen)
        chunk.is_unfinished = chunk.end - start >= LONGEST_CHUNK
        if chunk.end < text.size and self.role_at(text, chunk.end) & IDEOGRAPH:
            # The two may make a pair. And to `lucene`, an underscore before a letter is a word.
            if seen & (IDEOGRAPH | STICKY) or text.data[chunk.end - 1] == ord("_"):
                chunk.last = self.end_of_chunk(text, chunk.end, &ignored)
        if seen & RAISED:
            while continues(text.data[least]):
                least += 1
            for _ in range(LETTERS_BEFORE_A_FOOTNOTE):
                if chunk.first > least and text.data[chunk.first - 1] != ord(" "):
                    chunk.first = self.start_of_chunk(text, previous(text, chunk.first), least)
        return 0

    cdef Py_ssize_t end_of_chunk(self, Text text, size_t start, Role *seen) except -1:
        """Adds the roles of the chunk's characters to `seen`."""
        cdef size_t wrap_end, at = start, most = min(text.size, start + LONGEST_CHUNK)
        cdef Role before = 0, role
        while at < most:
            role = self.role_at(text, at)
            if role & BLANK:
                wrap_end = self.end_of_wrap(text, at) if at > start else at
                if wrap_end == at:
                    break
                at, before = min(wrap_end, most), STICKY
                continue
            if at > start and self.is_cut(text, at, before, role):
                break
            seen[0] |= role
            at += size_of(text.data[at])
            before = role
            if role & SOLID:  # no cut comes between that and a letter
                while at < most and is_letter(text.data[at]):
                    at += 1
        return at

    cdef Py_ssize_t start_of_chunk(self, Text text, size_t at, size_t least) except -1:
        """Of the chunk that has the character at `at`. It looks no further back than `least`."""
        cdef size_t before
        while at > least:
            if is_letter(text.data[at]) and is_letter(text.data[at - 1]):
                at -= 1
                continue
            before = at
            while before > least and is_blank(text.data[before - 1]):
                before -= 1
            if before < at or is_blank(text.data[at]):
                if before == least or <size_t>self.end_of_wrap(text, before) < max(at, before + 1):
                    break
            elif self.is_cut(text, at, self.role_at(text, previous(text, at)),
                             self.role_at(text, at)):
                break
            at = previous(text, before)
        return at

    cdef bint is_cut(self, Text text, size_t at, Role before, Role after) noexcept:
        if after & (IDEOGRAPH | OPENER) or (before & IDEOGRAPH and after & SOLID):
            return True
        return text.data[at] == ord(",") and self.has_openers and is_letter(text.data[at - 1])

    cdef Py_ssize_t end_of_wrap(self, Text text, size_t at) except -1:
        """The end of the blanks at `at` if they may be a line break inside a word, or else `at`."""
        cdef size_t end = at
        if not self.unwraps or (text.data[at - 1] < 0x80 and text.data[at - 1] != ord("-")):
            return at
        cdef bint is_hyphen = follows_hyphen(text, at)
        while is_hyphen and end < text.size and text.data[end] in b" \t":
            end += 1
        if end == text.size or text.data[end] not in b"\r\n":
            return at
        end += 1 + (text.data[end] == ord("\r") and end + 1 < text.size
                    and text.data[end + 1] == ord("\n"))
        if is_hyphen:
            while end < text.size and text.data[end] in b" \t":
                end += 1
            return end
        if end < text.size and self.role_at(text, end) & (IDEOGRAPH | STICKY):
            if self.role_at(text, previous(text, at)) & (IDEOGRAPH | STICKY):
                return end
        return at
