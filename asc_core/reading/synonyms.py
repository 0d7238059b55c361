"""Reads synonyms in Solr's format: `a, b, c` are equivalent, and `a, b => c, d` replaces."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from reprlib import repr as brief

import msgspec

from asc_contract.errors import InputError
from asc_contract.limits import MAX_SYNONYM_CHARACTERS, MAX_SYNONYM_WORDS
from asc_core.reading.source import log
from asc_core.reading.streams import name_of, opened, text_of

SynonymSource = str | os.PathLike[str] | Iterable[str]  # a file, or its lines

ARROW = "=>"
# A spreadsheet saves its columns with semicolons or tabs in place of commas, or quotes a cell.
SEPARATORS = ",;\t"
PIECE = re.compile(rf'\\(?P<escaped>.)|{ARROW}|[{SEPARATORS}]|[^\\{SEPARATORS}="]+|=')
COMMENT = re.compile(r'(?:^[\s"]*#|\s#(?!\S)).*')  # which leaves C# alone
WEIGHT = re.compile(r"\|\s*[\d.]+$")
SPECIAL = re.compile(rf'[\\{SEPARATORS}="]|(?<!\S)#')


class Rule(msgspec.Struct, frozen=True, array_like=True, gc=False):
    phrases: tuple[str, ...]
    replacements: tuple[str, ...] = ()  # with none, each of the phrases finds them all

    def __str__(self) -> str:
        """A line that reads back as this rule."""
        sides = filter(None, (self.phrases, self.replacements))
        return f" {ARROW} ".join(", ".join(SPECIAL.sub(r"\\\g<0>", p) for p in s) for s in sides)


def read_synonyms(
    source: SynonymSource, encoding: str, count_words: Callable[[str], int]
) -> list[Rule]:
    """Raises InputError, which names the line."""
    if not isinstance(source, str | os.PathLike):
        if isinstance(source, bytes | dict) or not isinstance(source, Iterable):
            raise InputError(f"synonyms must be a file or a list of its lines, not {brief(source)}")
        return _rules("synonym ", source, count_words)
    with opened(path := Path(source)) as stream, text_of(stream, path, encoding) as text:
        lines = iter(lambda: text.readline(MAX_SYNONYM_CHARACTERS + 1), "")
        return _rules(f"{name_of(path)}:", lines, count_words)


def _rules(origin: str, source: Iterable[str], count_words: Callable[[str], int]) -> list[Rule]:
    lines, size = [], 0
    for number, text in enumerate(source, 1):  # first, so that too large a file is refused at once
        if not isinstance(text, str):
            raise InputError(f"{origin}{number}: expected a line of text, not {brief(text)}")
        if (size := size + len(text)) > MAX_SYNONYM_CHARACTERS:
            raise InputError(f"{origin}{number}: past {MAX_SYNONYM_CHARACTERS:,} characters in all")
        lines += [(number, COMMENT.sub("", line)) for line in text.splitlines()]
    rules, lone = [], []
    for number, line in lines:
        try:
            sides = _sides(line.encode().decode())
            if len(sides) > 1 or len(sides[0]) > 1:
                rules.append(_checked(sides, count_words))
            elif sides[0]:  # such as a title. Solr passes over it too.
                lone.append(f"{origin}{number}: {brief(sides[0][0])} has no synonym")
        except ValueError as error:
            raise InputError(f"{origin}{number}: {error}") from None
    if lone and not rules:
        raise InputError(f"{lone[0]}. Put commas between synonyms")
    if lone:
        log.warning("%s. Lines left out for that reason: %d.", lone[0], len(lone))
    return rules


def _sides(line: str) -> list[tuple[str, ...]]:
    sides = [[""]]
    for piece in PIECE.finditer(line):
        if piece[0] == ARROW:
            sides.append([""])
        elif piece[0] in SEPARATORS:
            sides[-1].append("")
        else:
            sides[-1][-1] += piece["escaped"] or piece[0]
    return [tuple(" ".join(each.split()) for each in side if each.strip()) for side in sides]


def _checked(sides: list[tuple[str, ...]], count_words: Callable[[str], int]) -> Rule:
    if len(sides) > 2 or not all(sides):
        raise ValueError(f"a rule can have one {ARROW}, with words on both sides of it")
    for phrase in (phrase for side in sides for phrase in side):
        if WEIGHT.search(phrase):
            raise ValueError(f"{brief(phrase)} has a weight, which a synonym cannot have here")
        if not 0 < (words := count_words(phrase)) <= MAX_SYNONYM_WORDS:
            raise ValueError(
                f"{brief(phrase)} has {words} words, and a synonym has 1 to {MAX_SYNONYM_WORDS}"
            )
    return Rule(*sides)
