"""The kinds of character that the rules tell apart, in a table that fills as they are met.

Unicode's properties come from `regex`, which knows scripts and more letters than `unicodedata`.
"""

import regex

from asc_core.analysis import unspaced
from asc_core.analysis.translations import AS_TYPED, NON_JOINER, WITHOUT_ACCENTS

# Soft hyphens, joiners and variation selectors change only how a word looks.
INVISIBLE_CHARACTER = regex.compile(
    r"[\p{Default_Ignorable_Code_Point}--\N{ZERO WIDTH SPACE}]", regex.V1)

cdef dict PATTERNS = {
    LETTER: r"\p{L}",
    SMALL: r"\p{Ll}",
    CAPITAL: r"\p{Lu}",
    NUMBER: r"\p{N}",
    DIGIT: r"[0-9]",
    MARK: rf"[\p{{M}}{NON_JOINER}]",
    JOINER: r"[-_.&,\n]",
    SPACE: r"\s",
    NOT_ASCII: r"[^\x00-\x7f]",
    UNSPACED: unspaced.UNSPACED,
    HEBREW: r"\p{WB=Hebrew_Letter}",
    INVISIBLE: INVISIBLE_CHARACTER.pattern,
    STANDS_APART: r"[\p{No}[\p{So}&&\p{Decomposition_Type=Super}]]",  # ², ½ and ™
}
# One match tries all the patterns, each in a group of its own.
cdef object ALL_PATTERNS = regex.compile(
    "".join([f"(?=({pattern})?)" for pattern in PATTERNS.values()]), regex.V1)


cdef Kinds learn(Py_UCS4 character) except 0:
    cdef Kinds kinds = KNOWN
    cdef str text = character
    for kind, found in zip(PATTERNS, ALL_PATTERNS.match(text).groups()):
        if found is not None:
            kinds |= <Kinds>kind
    if AS_TYPED[<size_t>character] != text:
        kinds |= RETYPED
    if WITHOUT_ACCENTS[<size_t>character] != text:
        kinds |= ACCENTED
    KINDS[<size_t>character] = kinds
    return kinds
