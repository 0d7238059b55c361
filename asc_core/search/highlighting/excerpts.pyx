"""Widens a window of matches into a passage that reads well."""

from cpython.unicode cimport PyUnicode_DecodeUTF8

from asc_core.analysis.characters cimport (
    CAPITAL, INVISIBLE, KINDS, LETTER, MARK, NUMBER, SMALL, SPACE, UNSPACED, Kinds, PyUnicode_DATA,
    PyUnicode_KIND, Span, character_at, learn,
)
from asc_core.search.highlighting.passages cimport spans_within
from asc_core.search.highlighting.text cimport after_characters

cdef enum:
    MARGIN = 8  # characters beyond a passage that decide whether it may start or end there
    # A cut at white space is best, but not if that loses more than a long word would.
    LONGEST_WORD = 32

ctypedef bint (*IsCut)(Span text, Py_ssize_t at) except -1


cdef tuple excerpt(Text text, Passages passages):
    """The passage, its matches, and whether the text has more before it and after it."""
    cdef Py_ssize_t length = passages.length
    # Only the characters within reach are decoded. From here on, offsets count from the first.
    cdef Py_ssize_t offset = max(0, <Py_ssize_t>passages.best.end - length - MARGIN)
    cdef Py_ssize_t first = passages.best.start - offset, last = passages.best.end - offset
    cdef size_t left = after_characters(text, 0, offset)
    cdef size_t right = after_characters(text, left, first + length + MARGIN)
    cdef str near = PyUnicode_DecodeUTF8(<const char *>text.data + left, right - left, NULL)
    cdef Span span = Span(<const char *>PyUnicode_DATA(near), PyUnicode_KIND(near), len(near), 0)
    cdef Py_ssize_t start = 0, end = span.length
    if offset or span.length > length:
        start = start_of_passage(span, first, last, length, offset == 0)
        end = end_of_passage(span, start, last, length)
    matches = spans_within(&passages.near_best, offset + start, offset + end)
    return near[start:end], matches, offset + start > 0, end < span.length or right < text.size


cdef Py_ssize_t start_of_passage(Span text, Py_ssize_t first, Py_ssize_t last, Py_ssize_t length,
                                 bint is_from_start) except -1:
    """The start of the first match's sentence, if that leaves some room after the last match."""
    cdef Py_ssize_t at, spare = length - (last - first)
    cdef Py_ssize_t to_end = text.length - length  # from here on, the passage reaches the end
    cdef Py_ssize_t least = max(0, last - length, min(first - spare * 3 // 4, to_end))
    if last == 0:  # there is no match
        return 0
    for at in range(first, least - 1, -1):
        if (at == 0 and is_from_start) or starts_sentence(text, at):
            return at
    least = max(least, min(first - spare // 3, to_end))
    for at in range(least, min(first, least + LONGEST_WORD) + 1):
        if is_of(text, at - 1, SPACE) and is_before_word(text, at):
            return at
    for at in range(least, first):
        if is_between_words(text, at) and is_before_word(text, at):
            return at
    return first


cdef Py_ssize_t end_of_passage(Span text, Py_ssize_t start, Py_ssize_t last,
                               Py_ssize_t length) except -1:
    cdef Py_ssize_t end, most = start + length, least = max(last, start + 1)
    if most >= text.length:
        return text.length
    end = last_cut(text, max(least, most - LONGEST_WORD), most, is_after_word)
    end = end or last_cut(text, least, most, is_between_words)
    # A word or a match may be longer than the whole passage.
    if not end and last - start < length:
        end = last_cut(text, last, last, is_between_characters)
    end = end or last_cut(text, start + 1, most, is_after_word)
    return end or last_cut(text, start + 1, most, is_between_characters) or start


cdef inline Py_ssize_t last_cut(Span text, Py_ssize_t least, Py_ssize_t most,
                                IsCut is_cut) except -1:
    """Returns 0 if there is none."""
    while most >= least:
        if is_cut(text, most):
            return most
        most -= 1
    return 0


cdef inline bint is_of(Span text, Py_ssize_t at, Kinds kinds) except -1:
    cdef Py_UCS4 character = character_at(text, at)
    return (KINDS[<size_t>character] or learn(character)) & kinds != 0


cdef bint is_between_characters(Span text, Py_ssize_t at) except -1:
    """Not before a mark, a part of a Hangul syllable or a skin tone, nor inside a joined emoji."""
    cdef Py_UCS4 character = character_at(text, at)
    if is_flag_letter(character) and is_flag_letter(character_at(text, at - 1)):
        return False  # flags in a row stay together, as only their start shows how they pair up
    return not (is_of(text, at, MARK | INVISIBLE) or "\u1160" <= character <= "\u11ff"
                or character in "\uff9e\uff9f" or "\U0001f3fb" <= character <= "\U0001f3ff"
                or character_at(text, at - 1) == "\u200d")


cdef inline bint is_flag_letter(Py_UCS4 character) noexcept:
    return "\U0001f1e6" <= character <= "\U0001f1ff"


cdef inline bint joins_digits(Span text, Py_ssize_t at) except -1:
    """Whether it is a number's point or separator, where a cut would show another figure."""
    return (character_at(text, at) in ".,'\u066b\u066c\uff0c\uff0e" and is_of(text, at - 1, NUMBER)
            and is_of(text, at + 1, NUMBER))


cdef bint is_between_words(Span text, Py_ssize_t at) except -1:
    if joins_digits(text, at) or joins_digits(text, at - 1):
        return False
    if is_of(text, at - 1, SPACE) and is_of(text, at, SPACE) or not is_between_characters(text, at):
        return False
    return (is_of(text, at, UNSPACED) or is_of(text, at - 1, UNSPACED)
            or not is_of(text, at, LETTER | NUMBER)
            or not is_of(text, at - 1, LETTER | NUMBER | MARK | INVISIBLE))


cdef bint is_after_word(Span text, Py_ssize_t at) except -1:
    return is_of(text, at, SPACE) and not is_of(text, at - 1, SPACE)


cdef inline bint is_before_word(Span text, Py_ssize_t at) except -1:
    return not is_of(text, at, SPACE) and is_between_characters(text, at)


cdef inline bint starts_sentence(Span text, Py_ssize_t at) except -1:
    cdef Py_UCS4 before = character_at(text, at - 1)
    cdef Py_ssize_t stop = at - 2
    if " " < before < "\x7f":
        return False
    if before in "\u3002\uff01\uff1f":  # the full stops of Chinese and Japanese
        return is_of(text, at, LETTER | NUMBER) and is_between_characters(text, at)
    if not is_of(text, at - 1, SPACE) or is_of(text, at, SMALL) or not is_before_word(text, at):
        return False
    if before == "\n":
        return True
    while stop > at - MARGIN + 3 and character_at(text, stop) in " \"')\u2019\u201d":
        stop -= 1
    if character_at(text, stop) == ".":  # but not that of an initial, or of Mr.
        return not (is_of(text, stop - 1, CAPITAL) and not is_of(text, stop - 2, LETTER)
                    or is_of(text, stop - 2, CAPITAL) and is_of(text, stop - 1, SMALL)
                    and not is_of(text, stop - 3, LETTER))
    return character_at(text, stop) in "!?\u0964\u061f"
