"""Where the words of normalised text begin and end.

As in Unicode's word boundaries (UAX #29), letters, digits and marks hold together, and so does a
full stop, an apostrophe or an underscore between them. Hyphens and ampersands join here too, since
the parts of a word are indexed as well as the whole.
"""

from asc_core.analysis.characters cimport (
    LETTER, MARK, NOT_ASCII, NUMBER, SPACE, UNSPACED, after_run, character_at, is_ascii, is_at,
    is_between_digits, kinds_in,
)
from asc_core.analysis.words cimport LONGEST_SPAN

import re

import regex

from asc_core.analysis import unspaced

_HYPHEN_AT_LINE_END = re.compile(r"[-\xad\u2010\u2011][ \t]*(?:\r\n?|\n)[ \t]*")
# Korean breaks its lines between words, but these scripts break them anywhere.
_BREAKS_ANYWHERE = rf"[{unspaced.UNSPACED}--\p{{Hangul}}]"
_BREAK_IN_A_RUN = regex.compile(
    rf"(?:\r\n?|\n)(?<={_BREAKS_ANYWHERE}\p{{M}}{{0,8}}(?:\r\n?|\n))(?={_BREAKS_ANYWHERE})",
    regex.V1,
)


cdef object unwrapped(text):
    """Leaves at most a hyphen and a line feed inside a word that a line's end cut."""
    if "\n" not in text and "\r" not in text:
        return text
    if not is_ascii(text) and kinds_in(<str>text) & UNSPACED:
        text = _BREAK_IN_A_RUN.sub("", text)
    return _HYPHEN_AT_LINE_END.sub("-\n", text)


cdef Py_ssize_t start_of_word(Span text, Py_ssize_t at) noexcept:
    """Where the first word from `at` on starts, or the text's length if there is none."""
    while at < text.length and not (is_at(text, at, LETTER | NUMBER) or is_leading_dot(text, at)):
        at += 1
    return at


cdef Py_ssize_t end_of_word(Span text, Py_ssize_t start, bint keeps_apostrophes) noexcept:
    """A word is up to LONGEST_SPAN pieces, with a joiner between each two."""
    cdef Py_ssize_t end = start, at = start + (character_at(text, start) == ".")
    cdef int _
    for _ in range(LONGEST_SPAN):
        end = end_of_piece(text, at, keeps_apostrophes)
        at = end_of_joiner(text, end)
        if at == end or not is_at(text, at, LETTER | NUMBER):
            break
    return end


cdef inline bint is_leading_dot(Span text, Py_ssize_t at) noexcept:
    """As in .NET."""
    if character_at(text, at) != "." or not is_at(text, at + 1, LETTER | NUMBER):
        return False
    cdef Py_UCS4 before = character_at(text, at - 1)
    if "\x1c" <= before <= "\x1f":  # in this revision, these are white space in ASCII text alone
        return not text.kinds & NOT_ASCII
    return at == 0 or is_at(text, at - 1, SPACE) or before in '(["/'


cdef inline Py_ssize_t end_of_piece(Span text, Py_ssize_t at, bint keeps_apostrophes) noexcept:
    cdef Py_UCS4 following = character_at(text, at + 1)
    if following == "#" and is_at(text, at, LETTER) and not is_at(text, at + 2, LETTER | NUMBER):
        return at + 2  # F#
    if following == "+" and is_at(text, at, LETTER) and character_at(text, at + 2) == "+":
        if not (is_at(text, at + 3, LETTER) or character_at(text, at + 3) == "+"):
            return at + 3  # C++
    while True:
        at = after_run(text, at + 1, LETTER | NUMBER | MARK)
        following = character_at(text, at)
        if not (following == "." and is_between_digits(text, at, at + 1)
                or following == "'" and keeps_apostrophes and is_at(text, at + 1, LETTER)):
            return at


cdef inline Py_ssize_t end_of_joiner(Span text, Py_ssize_t at) noexcept:
    """Returns `at` if no joiner starts there."""
    cdef Py_UCS4 first = character_at(text, at)
    cdef Py_ssize_t hyphen = at + (first == ".")
    if character_at(text, hyphen) == "-":
        return hyphen + 1 + (character_at(text, hyphen + 1) == "\n")
    if first == "_":
        return at + 1 + (character_at(text, at + 1) == "_")
    return at + (first in ".&" or first == "," and is_between_digits(text, at, at + 1))
