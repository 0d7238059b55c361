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

# Header names for the query, document and grade columns, as `plain` normalises them.
COLUMNS = (
    {"queryid", "qid", "query", "topic", "topicid"},
    {"corpusid", "docid", "docno", "documentid", "document", "pid"},
    {"score", "relevance", "rel", "label", "grade"},
)
# Their positions without a header, by column count: 3 for BEIR, 4 for TREC (its second is unused).
POSITIONS = {3: (0, 1, 2), 4: (0, 2, 3)}
SEPARATORS = "\t ,;"  # a space stands for any white space
GRADE = re.compile(r"([+-]?\d{1,4})(?:[.,]0*)?")  # a spreadsheet may write 1 as 1.0


def read_qrels(path: Path, encoding: str = "utf-8") -> Qrels:
    """Reads a file of judgments or, given a BEIR dataset's folder, its test split."""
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


class _Layout(NamedTuple):
    start: int  # the first judgment's line, from 0
    separator: str
    width: int
    positions: tuple[int, ...]  # of the query, document and grade


def _judgments(path: Path, lines: list[str]) -> Iterator[tuple[int, str, str, int]]:
    layout = _find_layout(path, lines)
    for number, line in enumerate(lines[layout.start :], layout.start + 1):
        if not (cells := _cells(line, layout.separator)):
            continue
        query, document, grade = (cells[i] if i < len(cells) else "" for i in layout.positions)
        match = GRADE.fullmatch(grade)
        if not (query and document and match and len(cells) <= layout.width):
            raise InputError(
                f"{path}:{number}: expected a query, a document and an integer grade (up to 9999) "
                f"in {layout.width} columns, not {brief(line)}"
            )
        yield number, query, document, int(match[1])


def _find_layout(path: Path, lines: list[str]) -> _Layout:
    """Allows a title only above a header: elsewhere it could be a damaged judgment."""
    filled = list(islice((i for i, line in enumerate(lines) if line.strip(SEPARATORS)), 10))
    if not filled:
        raise InputError(f"{path} has no judgments")
    for i in filled:
        if layout := _layout_from_header(i, lines[i]):
            for above in range(i):
                cells = _cells(lines[above], layout.separator)
                if len(cells) == layout.width and GRADE.fullmatch(cells[layout.positions[-1]]):
                    raise InputError(f"{path}:{above + 1}: a judgment stands above the header")
            return layout
    for separator in SEPARATORS:
        cells = _cells(lines[filled[0]], separator)
        if len(cells) in POSITIONS and GRADE.fullmatch(cells[-1]):
            return _Layout(0, separator, len(cells), POSITIONS[len(cells)])
    raise InputError(
        f"{path}:{filled[0] + 1}: {brief(lines[filled[0]])} is neither a judgment (query 0 "
        "document grade) nor a header (query-id, corpus-id, score)"
    )


def _layout_from_header(number: int, line: str) -> _Layout | None:
    for separator in SEPARATORS:
        names = list(map(plain, _cells(line, separator)))
        found = [[n for n, name in enumerate(names) if name in column] for column in COLUMNS]
        if all(len(positions) == 1 for positions in found):
            return _Layout(number + 1, separator, len(names), tuple(n for (n,) in found))
    return None


def _cells(line: str, separator: str) -> list[str]:
    try:
        cells = line.split() if separator == " " else next(csv.reader([line], delimiter=separator))
    except csv.Error:  # an oversized cell, far too long to be an id
        cells = [line]
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells
