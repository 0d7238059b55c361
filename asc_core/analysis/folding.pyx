"""Removes the differences between characters that people do not type, or do not mean.

A pattern runs only on text that has the kinds of character that it needs.
"""

from asc_core.analysis.characters cimport (
    ACCENTED, CAPITAL, DIGIT, HEBREW, INVISIBLE, JOINER, MARK, NOT_ASCII, RETYPED, SPACE,
    STANDS_APART, Kinds, is_ascii, kinds_in,
)

import re
from unicodedata import normalize

import regex

from asc_core.analysis.characters import INVISIBLE_CHARACTER
from asc_core.analysis.translations import AS_TYPED, NON_JOINER, WITHOUT_ACCENTS

_INVISIBLE_IN_PERSIAN = regex.compile(
    rf"(?!(?<=\p{{scx=Arabic}}){NON_JOINER}\p{{Arabic}}){INVISIBLE_CHARACTER.pattern}", regex.V1
)

# NFKC turns these into ordinary letters and digits, which would then join their neighbours.
_RAISED_DIGIT = r"[\p{No}&&\p{Decomposition_Type=Super}]"
_SMALL_DIGIT = r"[\p{No}&&[\p{Decomposition_Type=Super}\p{Decomposition_Type=Sub}]]"
_NOT_PART_OF_A_WORD = regex.compile(
    rf"""(?=[\p{{No}}\p{{So}}]) (?:
        [\p{{So}}&&\p{{Decomposition_Type=Super}}]                # a trade mark sign
      | (?<=[\p{{L}}\p{{M}}]{{3}}) {_RAISED_DIGIT} (?:,?{_RAISED_DIGIT})*  # a footnote, unlike km²
      | (?P<number> (?<=\d) {_SMALL_DIGIT}+ | [\p{{No}}--{_SMALL_DIGIT}] )  # 10², 1½
    )""",
    regex.V1 | regex.VERBOSE,
)
# NFKC takes quadratic time over a run of marks. Unicode's stream-safe text has at most 30 in one.
cdef Py_ssize_t MOST_MARKS = 30
_TOO_MANY_MARKS = regex.compile(rf"([\p{{M}}\uff9e\uff9f]{{{MOST_MARKS}}})[\p{{M}}\uff9e\uff9f]+")
_THIN_SPACE_IN_A_NUMBER = re.compile(r"[\u2009\u202f](?<=\d.)(?=\d{3}(?!\d))")
_HEBREW_ACRONYM_MARK = regex.compile(r'["\u05f4](?<=\p{WB=Hebrew_Letter}.)(?=\p{WB=Hebrew_Letter})')
_MARK_ON_A_DIGIT = regex.compile(rf"(?<=[0-9])[\p{{M}}{NON_JOINER}]+")
# The second form groups digits as India does: 1,00,000.
_GROUPED_NUMBER = re.compile(r"(?<!\d)(?<!\d[.,])[1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+(?!,?\d)")


cdef str normalised(str text, bint keeps_non_joiner):
    """The text with ASCII digits and plain punctuation. Its case and its accents stay."""
    cdef Kinds kinds = kinds_in(text)
    if kinds & NOT_ASCII:
        if kinds & INVISIBLE:
            invisible = _INVISIBLE_IN_PERSIAN if keeps_non_joiner else INVISIBLE_CHARACTER
            text = invisible.sub("", text)
        if kinds & STANDS_APART:
            text = _NOT_PART_OF_A_WORD.sub(_set_apart, text)
        if kinds & SPACE:
            text = _THIN_SPACE_IN_A_NUMBER.sub(",", text)
        if kinds & HEBREW:
            text = _HEBREW_ACRONYM_MARK.sub("", text)
        if len(text) > MOST_MARKS:
            text = _TOO_MANY_MARKS.sub(r"\1", text)
        text = normalize("NFKC", text)
        kinds = kinds_in(text)
        if kinds & RETYPED:
            text = text.translate(AS_TYPED)
            kinds = kinds_in(text)
        if kinds & MARK and kinds & DIGIT:
            text = _MARK_ON_A_DIGIT.sub("", text)
    if kinds & DIGIT and kinds & JOINER and _has_comma_before_digit(text):
        text = _GROUPED_NUMBER.sub(_ungrouped, text)
    return text


cdef bint _has_comma_before_digit(str text) noexcept:
    cdef Py_ssize_t at
    for at in range(1, len(text)):
        if text[at - 1] == "," and "0" <= text[at] <= "9":
            return True
    return False


def _set_apart(found):
    return f" {found['number'] or ''} "


def _ungrouped(number):
    return number[0].replace(",", "")


cdef str without_case(str text):
    if is_ascii(text):
        return text.lower() if kinds_in(text) & CAPITAL else text
    return text.casefold().replace("i\N{COMBINING DOT ABOVE}", "i")


cdef str without_turkish_case(str text):
    return without_case(text.replace("I", "\N{LATIN SMALL LETTER DOTLESS I}"))


cdef str without_accents(str folded):
    if is_ascii(folded) or not kinds_in(folded) & ACCENTED:
        return folded
    return folded.translate(WITHOUT_ACCENTS)
