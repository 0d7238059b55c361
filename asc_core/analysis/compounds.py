"""Makes a `Word` of what `WordFinder` found, which is indexed both whole and by its parts."""

import re
from operator import itemgetter

from asc_core.analysis.language import Language
from asc_core.analysis.parts import Division, Layer, Part, changes_case, closed_up, divided
from asc_core.analysis.words import MAX_SPAN, STOP_MARK, Word

_NUMBER = re.compile(r"[0-9][0-9.]*")
_YEAR_OR_VERSION = re.compile(r"(?:19|20)[0-9]{2}|[0-9]+(?:\.[0-9]+)+")
_NAME_IN_CODE = re.compile(r"[^\W\d_]+(?:[._]+[^\W\d_]+)+")


def word_of(text: str, language: Language) -> Word:
    if (text.isalpha() and not changes_case(text)) or _NUMBER.fullmatch(text):
        return undivided_word(text, language)
    if text.startswith("."):
        return _with_leading_dot(word_of(text[1:], language))
    division = divided(text)
    return _compound(division, language) if division.layers[1:] else undivided_word(text, language)


def undivided_word(text: str, language: Language) -> Word:
    terms = language.terms(text)
    tokens = tuple([(term, 0, 1) for term in terms])
    scored, length = _scored_term(terms), int(not terms[0].endswith(STOP_MARK))
    return Word(tokens, 1, length, (scored,), (terms[:1],), scored.endswith(STOP_MARK))


def _compound(division: Division, language: Language) -> Word:
    terms_of: dict[Part, tuple[str, ...]] = {}
    tokens, spellings = [], []
    for layer in reversed(division.layers):
        spelling = []
        for part in layer:
            text, start, end = part
            if end - start <= MAX_SPAN:
                if part not in terms_of:
                    terms_of[part] = language.terms(closed_up(text))
                    tokens += [(term, start, end) for term in terms_of[part]]
                spelling.append(terms_of[part][0])
        if len(spelling) == len(layer):
            spellings.append(tuple(spelling))
    tokens.sort(key=itemgetter(1))
    width = len(division.layers[-1])
    length = sum([not terms_of[piece][0].endswith(STOP_MARK) for piece in division.pieces])
    terms = [_scored_term(terms_of[part]) for part in _scored_parts(division) if part in terms_of]
    unmarked = [term for term in terms if not term.endswith(STOP_MARK)]
    return Word(
        tuple(tokens), width, length, tuple(unmarked or terms), tuple(spellings), not unmarked
    )


def _scored_parts(division: Division) -> list[Part]:
    """A query scores the pieces as they were typed, and documents hold the other spellings.

    It adds the whole of node.js, and the parts of a piece where they mean something alone.
    """
    layers, pieces = division
    parts = [part for piece in pieces for part in _telling_parts(piece, layers[-1])]
    is_name = len(pieces) > 1 and _NAME_IN_CODE.fullmatch(layers[0][0][0])
    return pieces + parts + (layers[0] if is_name else [])


def _telling_parts(piece: Part, finest: Layer) -> Layer:
    """Those of InvoiceTotal, RTX4090 and iPhone15 are telling. Those of p53 and CD34 are not."""
    _, start, end = piece
    parts = [part for part in finest if start <= part[1] < end and part != piece]
    words = [len(text) for text, _, _ in parts if not _NUMBER.match(text)]
    numbers = [len(text) for text, _, _ in parts if _NUMBER.match(text)]
    if min(words, default=0) >= 2 and (max(words) > 3 or min(numbers, default=3) >= 3):
        return parts
    return [part for part in parts if _YEAR_OR_VERSION.fullmatch(part[0])]


def _scored_term(terms: tuple[str, ...]) -> str:
    """Of a part's terms, the one that a query scores: IT rather than the stop word."""
    return terms[-1] if terms[0].endswith(STOP_MARK) else terms[0]


def _with_leading_dot(word: Word) -> Word:
    """Adds a term with the dot, so that a query for .NET prefers it to net."""
    if word.width > MAX_SPAN or word.is_stop_word:
        return word
    term = "." + word.spellings[-1][0].removesuffix(STOP_MARK)
    tokens = ((term, 0, word.width), *word.tokens)
    return Word(tokens, word.width, word.length, (*word.terms, term), word.spellings)
