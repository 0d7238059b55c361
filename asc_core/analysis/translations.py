"""What folding makes of each single character, as tables for `str.translate`."""

import re
import unicodedata
from collections.abc import Callable

import regex

NON_JOINER = "\N{ZERO WIDTH NON-JOINER}"

_TYPED_AS = {
    r"[\u2019\N{MODIFIER LETTER APOSTROPHE}\N{HEBREW PUNCTUATION GERESH}]": "'",
    r"[\N{HYPHEN}\N{ARMENIAN HYPHEN}\N{HEBREW PUNCTUATION MAQAF}]": "-",
    r"\p{WB=ExtendNumLet}": "_",
    r"[\N{ARABIC DECIMAL SEPARATOR}\N{MIDDLE DOT}]": ".",  # Catalan's l·l, and 0·05
    r"\N{ARABIC THOUSANDS SEPARATOR}": ",",
    r"[\N{ARABIC TATWEEL}[\p{Mn}&&\p{scx=Arabic}]]": "",  # stretching, and optional vowels
    r"[\u02bb\u02be\u02bf]": "",  # the glottal stops of transliterations, such as Hawaii's
}
_TYPED = list(_TYPED_AS.values())
_TYPED_OTHERWISE = regex.compile("|".join(f"({each})" for each in _TYPED_AS), regex.V1)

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
    """Works out each character when it first meets it."""

    def __init__(self, translate: Callable[[str], str]) -> None:
        self._translate = translate

    def __missing__(self, code: int) -> str:
        self[code] = self._translate(chr(code))
        return self[code]


def _as_typed(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    found = _TYPED_OTHERWISE.match(character)
    return _TYPED[found.lastindex - 1] if found and found.lastindex else character


def _without_accent(character: str) -> str:
    if _ACCENT.match(character):
        return ""
    base = unicodedata.normalize("NFD", character)[0]
    if not _TAKES_ACCENTS.match(base):
        return character
    latin = _LATIN_NAME.fullmatch(unicodedata.name(base, ""))
    return latin[1].lower() if latin else _SAME_LETTER.get(base, base)


AS_TYPED, WITHOUT_ACCENTS = _Translation(_as_typed), _Translation(_without_accent)
