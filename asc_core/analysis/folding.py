"""Removes the differences between characters that people do not type, or do not mean."""

import re
import unicodedata
from collections.abc import Callable

import regex

NON_JOINER = "\N{ZERO WIDTH NON-JOINER}"

# Soft hyphens, joiners and variation selectors change only how a word looks.
INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}--\N{ZERO WIDTH SPACE}]", regex.V1)
_INVISIBLE_IN_PERSIAN = regex.compile(
    rf"(?!(?<=\p{{scx=Arabic}}){NON_JOINER}\p{{Arabic}}){INVISIBLE.pattern}", regex.V1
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
_MOST_MARKS = 30
_TOO_MANY_MARKS = regex.compile(rf"([\p{{M}}\uff9e\uff9f]{{{_MOST_MARKS}}})[\p{{M}}\uff9e\uff9f]+")
_THIN_SPACE_IN_A_NUMBER = re.compile(r"[\u2009\u202f](?<=\d.)(?=\d{3}(?!\d))")
_HEBREW_ACRONYM_MARK = regex.compile(r'["\u05f4](?<=\p{WB=Hebrew_Letter}.)(?=\p{WB=Hebrew_Letter})')
_MARK_ON_A_DIGIT = regex.compile(rf"(?<=[0-9])[\p{{M}}{NON_JOINER}]+")
# The second form groups digits as India does: 1,00,000.
_GROUPED_NUMBER = re.compile(r"(?<!\d)(?<!\d[.,])[1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+(?!,?\d)")

_TYPED_AS = {
    regex.compile(characters, regex.V1): typed
    for characters, typed in {
        r"[\u2019\N{MODIFIER LETTER APOSTROPHE}\N{HEBREW PUNCTUATION GERESH}]": "'",
        r"[\N{HYPHEN}\N{ARMENIAN HYPHEN}\N{HEBREW PUNCTUATION MAQAF}]": "-",
        r"\p{WB=ExtendNumLet}": "_",
        r"[\N{ARABIC DECIMAL SEPARATOR}\N{MIDDLE DOT}]": ".",  # Catalan's l·l, and 0·05
        r"\N{ARABIC THOUSANDS SEPARATOR}": ",",
        r"[\N{ARABIC TATWEEL}[\p{Mn}&&\p{scx=Arabic}]]": "",  # stretching, and optional vowels
        r"[\u02bb\u02be\u02bf]": "",  # the glottal stops of transliterations, such as Hawaii's
    }.items()
}

# Marks that belong to no one script, and Hebrew's vowel points. The marks of Indic scripts, Thai
# and Japanese make other letters, so they stay.
_ACCENT = regex.compile(
    rf"[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\ufe20-\ufe2f{NON_JOINER}[\p{{Mn}}&&\p{{Hebrew}}]]",
    regex.V1,
)
# Cyrillic letters with marks are letters in their own right, but for those made from ie.
_TAKES_ACCENTS = regex.compile(r"[\p{Latin}\p{Greek}\p{Arabic}\N{CYRILLIC SMALL LETTER IE}]")
# Unicode does not decompose ø, ł or đ, but their names say what they are made from.
_LATIN_NAME = re.compile(r"LATIN SMALL (?:LETTER|LIGATURE) (?:DOTLESS )?([A-Z]|AE|OE)(?: WITH .*)?")
_SAME_LETTER = {
    "\N{LATIN SMALL LETTER ETH}": "d",
    "\N{LATIN SMALL LETTER THORN}": "th",
    "\N{GREEK SMALL LETTER FINAL SIGMA}": "\N{GREEK SMALL LETTER SIGMA}",
    "\N{ARABIC LETTER ALEF WASLA}": "\N{ARABIC LETTER ALEF}",
    "\N{ARABIC LETTER ALEF MAKSURA}": "\N{ARABIC LETTER YEH}",
    "\N{ARABIC LETTER FARSI YEH}": "\N{ARABIC LETTER YEH}",
    "\N{ARABIC LETTER KEHEH}": "\N{ARABIC LETTER KAF}",
    "\N{ARABIC LETTER TEH MARBUTA}": "\N{ARABIC LETTER HEH}",
    "\N{ARABIC LETTER AE}": "\N{ARABIC LETTER HEH}",
}


class _Translation(dict[int, str]):
    """A table for `str.translate` that works out each character when it first meets it."""

    def __init__(self, translate: Callable[[str], str]) -> None:
        self._translate = translate

    def __missing__(self, code: int) -> str:
        self[code] = self._translate(chr(code))
        return self[code]


def _as_typed(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    return next((typed for kind, typed in _TYPED_AS.items() if kind.match(character)), character)


def _without_accent(character: str) -> str:
    if _ACCENT.match(character):
        return ""
    base = unicodedata.normalize("NFD", character)[0]
    if not _TAKES_ACCENTS.match(base):
        return character
    latin = _LATIN_NAME.fullmatch(unicodedata.name(base, ""))
    return latin[1].lower() if latin else _SAME_LETTER.get(base, base)


_AS_TYPED, _WITHOUT_ACCENTS = _Translation(_as_typed), _Translation(_without_accent)


def normalised(text: str, keeps_non_joiner: bool) -> str:
    """The text with ASCII digits and plain punctuation. Its case and its accents stay."""
    if not text.isascii():
        text = (_INVISIBLE_IN_PERSIAN if keeps_non_joiner else INVISIBLE).sub("", text)
        if not text.isalpha():
            text = _NOT_PART_OF_A_WORD.sub(lambda found: f" {found['number'] or ''} ", text)
            text = _HEBREW_ACRONYM_MARK.sub("", _THIN_SPACE_IN_A_NUMBER.sub(",", text))
        if len(text) > _MOST_MARKS:
            text = _TOO_MANY_MARKS.sub(r"\1", text)
        text = unicodedata.normalize("NFKC", text).translate(_AS_TYPED)
        if not text.isalpha():
            text = _MARK_ON_A_DIGIT.sub("", text)
    if "," in text:
        text = _GROUPED_NUMBER.sub(lambda number: number[0].replace(",", ""), text)
    return text


def without_case(text: str) -> str:
    return text.casefold().replace("i\N{COMBINING DOT ABOVE}", "i")


def without_turkish_case(text: str) -> str:
    return without_case(text.replace("I", "\N{LATIN SMALL LETTER DOTLESS I}"))


def without_accents(folded: str) -> str:
    return folded if folded.isascii() else folded.translate(_WITHOUT_ACCENTS)
