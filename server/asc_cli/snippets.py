"""Fits a passage and its matches into a column of a terminal."""

from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

import click

from asc_cli.output import printable, width

LEAD_IN = 20  # the most characters before the first match, when the passage must be cut
CUT = "..."
# Of a passage without matches, this many characters are read for each column.
CHARACTERS_PER_COLUMN = 16


class Passage(NamedTuple):
    text: str
    matches: Sequence[tuple[int, int]] = ()
    cut_before: bool = False
    cut_after: bool = False


class Character(NamedTuple):
    shown: str
    is_marked: bool


def fitted(passage: Passage, room: int, in_bold: bool) -> str:
    """One line of at most `room` columns. Matches are in bold, or else between asterisks."""
    read = CHARACTERS_PER_COLUMN * room + (passage.matches[-1][1] if passage.matches else 0)
    characters = _characters(passage.text[:read], passage.matches)
    cut_before, cut_after = passage.cut_before, passage.cut_after or read < len(passage.text)
    marked = [at for at, character in enumerate(characters) if character.is_marked]
    ends = _ends(characters, in_bold)
    if marked and ends[-1] + len(CUT) * (cut_before + cut_after) > room:
        first = _first_to_show(characters, marked)
        lead = first - min(LEAD_IN, room // 4)
        if lead > 0 and (cut_before or ends[marked[-1]] > room - len(CUT)):
            starts = (at + 1 for at in range(lead, first) if characters[at].shown == " ")
            characters, cut_before = characters[next(starts, lead) :], True
            ends = _ends(characters, in_bold)
    room -= len(CUT) * cut_before
    if ends and ends[-1] > room - len(CUT) * cut_after:
        characters, cut_after = characters[: sum(end <= room - len(CUT) for end in ends)], True
    pieces = []
    for is_marked, run in groupby(characters, lambda character: character.is_marked):
        text = "".join(character.shown for character in run)
        pieces.append(_marked(text, in_bold) if is_marked else text)
    return CUT * cut_before + "".join(pieces).rstrip() + CUT * cut_after


def _first_to_show(characters: list[Character], marked: list[int]) -> int:
    """Where the first phrase starts or, if there is none, the first match."""
    at = next((at for at in marked if characters[at].shown == " "), marked[0])
    while at and characters[at - 1].is_marked:
        at -= 1
    return at


def _characters(text: str, matches: Sequence[tuple[int, int]]) -> list[Character]:
    """Each run of white space becomes one space."""
    marked = {at for start, end in matches for at in range(start, end)}
    characters: list[Character] = []
    for at, character in enumerate(text):
        if not character.isspace():
            characters.append(Character(printable(character), at in marked))
        elif characters and characters[-1].shown != " ":
            characters.append(Character(" ", at in marked))
    return characters


def _ends(characters: list[Character], in_bold: bool) -> list[int]:
    """The columns that the line would take if it ended with each character."""
    widths, was_marked = [], False
    for shown, is_marked in characters:
        asterisks = 2 * (is_marked and not was_marked and not in_bold)
        widths.append(width(shown) + asterisks)
        was_marked = is_marked
    return list(accumulate(widths))


def _marked(text: str, in_bold: bool) -> str:
    return click.style(text, bold=True) if in_bold else f"*{text}*"
