"""Relevance judgments, in TREC's layout or BEIR's."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from reprlib import repr as brief
from typing import NamedTuple

from asc_contract.errors import InputError
from asc_core.reading.names import plain
from asc_core.reading.streams import opened, text_of

Qrels = dict[str, dict[str, int]]  # grades by query and document

# The names that a header gives the three columns, less case and punctuation.
COLUMNS = (
    {"queryid", "qid", "query", "topic", "topicid"},
    {"corpusid", "docid", "docno", "documentid", "document", "pid"},
    {"score", "relevance", "rel", "label", "grade"},
)
# Without a header they are these: BEIR has no other, and TREC has an unused second one.
PLACES = {3: (0, 1, 2), 4: (0, 2, 3)}
SEPARATORS = "\t ,;"  # a space stands for any white space
GRADE = re.compile(r"([+-]?\d{1,4})(?:[.,]0*)?")  # a spreadsheet may write 1 as 1.0


def read_qrels(path: Path, encoding: str = "utf-8") -> Qrels:
    """Of a BEIR dataset's folder, the test judgments are read."""
    if path.is_dir():
        path /= "qrels/test.tsv" if (path / "qrels").is_dir() else "test.tsv"
    with opened(path) as stream, text_of(stream, path, encoding) as text:
        lines = text.read().split("\n")
    qrels: Qrels = {}
    for number, query, document, grade in _judgments(path, lines):
        if qrels.setdefault(query, {}).setdefault(document, grade) != grade:
            raise InputError(
                f"{path}:{number}: query {query!r} and document {document!r} have another grade "
                "on an earlier line"
            )
    if not qrels:
        raise InputError(f"{path} has no judgments")
    return qrels


class _Table(NamedTuple):
    start: int  # the first judgment's line, from 0
    separator: str
    width: int
    places: tuple[int, ...]  # of the three columns


def _judgments(path: Path, lines: list[str]) -> Iterator[tuple[int, str, str, int]]:
    table = _find_table(path, lines)
    for number, line in enumerate(lines[table.start :], table.start + 1):
        if not (cells := _cells(line, table.separator)):
            continue
        query, document, grade = (cells[i] if i < len(cells) else "" for i in table.places)
        match = GRADE.fullmatch(grade)
        if not (query and document and match and len(cells) <= table.width):
            raise InputError(
                f"{path}:{number}: expected a query, a document and an integer grade (up to 9999) "
                f"in {table.width} columns, not {brief(line)}"
            )
        yield number, query, document, int(match[1])


def _find_table(path: Path, lines: list[str]) -> _Table:
    """A title may stand above a header. Where there is none, it could be a damaged judgment."""
    filled = list(islice((i for i, line in enumerate(lines) if line.strip(SEPARATORS)), 10))
    if not filled:
        raise InputError(f"{path} has no judgments")
    for i in filled:
        if table := _under_header(i, lines[i]):
            for above in range(i):
                cells = _cells(lines[above], table.separator)
                if len(cells) == table.width and GRADE.fullmatch(cells[table.places[-1]]):
                    raise InputError(f"{path}:{above + 1}: a judgment stands above the header")
            return table
    for separator in SEPARATORS:
        cells = _cells(lines[filled[0]], separator)
        if len(cells) in PLACES and GRADE.fullmatch(cells[-1]):
            return _Table(0, separator, len(cells), PLACES[len(cells)])
    raise InputError(
        f"{path}:{filled[0] + 1}: {brief(lines[filled[0]])} is neither a judgment (query 0 "
        "document grade) nor a header (query-id, corpus-id, score)"
    )


def _under_header(number: int, line: str) -> _Table | None:
    for separator in SEPARATORS:
        names = list(map(plain, _cells(line, separator)))
        found = [[n for n, name in enumerate(names) if name in column] for column in COLUMNS]
        if all(len(places) == 1 for places in found):
            return _Table(number + 1, separator, len(names), tuple(place for (place,) in found))
    return None


def _cells(line: str, separator: str) -> list[str]:
    try:
        cells = line.split() if separator == " " else next(csv.reader([line], delimiter=separator))
    except csv.Error:  # a cell beyond any id's length
        cells = [line]
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells
