"""A file of queries, in any format of a corpus or as TREC topics."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from asc_contract.errors import InputError
from asc_contract.query import Query
from asc_core.reading.files import read_file
from asc_core.reading.folders import beir_file
from asc_core.reading.names import QUERY_NAMES
from asc_core.reading.options import ReadOptions
from asc_core.reading.records import Record, RecordParser
from asc_core.reading.streams import name_of
from asc_core.reading.weights import unpack_vector
from asc_core.workers import Workers

TextOrVector = str | dict[str, float] | Query

TOKENS = "tokens"  # Anserini's format, in which a token is repeated as often as its weight
_DEFAULTS = ReadOptions()


def read_queries(
    path: Path, kind: str, reading: ReadOptions = _DEFAULTS
) -> dict[str, TextOrVector]:
    """Queries by id. Of a query's text and vector, it keeps what the index's `kind` takes."""
    if path.is_dir() and not (path := beir_file(path, "queries") or path).is_file():
        raise InputError(f"{path} is a folder, and not a BEIR dataset with a queries.jsonl")
    is_stated, are_tokens = bool(reading.format), reading.format == TOKENS
    if are_tokens:
        reading = replace(reading, format="tsv")
    queries: dict[str, TextOrVector] = {}
    with Workers() as workers:
        for record in read_file(path, reading, RecordParser(QUERY_NAMES, reading), workers):
            if record.id in queries:
                raise record.error("an earlier query has the same id")
            queries[record.id] = _query(record, kind)
    if not queries:
        raise InputError(f"{name_of(path)} has no queries")
    texts = {id_: query for id_, query in queries.items() if isinstance(query, str)}
    if are_tokens or (not is_stated and kind == "vector" and _mostly_repeats(list(texts.values()))):
        queries |= {id_: dict(Counter(text.split())) for id_, text in texts.items()}
    return queries


def _query(record: Record, kind: str) -> TextOrVector:
    if record.terms is None or (record.full_text and kind == "text"):
        return record.full_text
    vector = unpack_vector(record.terms, record.weights)
    return Query(record.full_text, vector) if kind == "hybrid" else vector


def _mostly_repeats(texts: list[str]) -> bool:
    """Whether most tokens repeat the one before in most texts, unlike natural language."""

    def repeats(tokens: list[str]) -> bool:
        return 2 * sum(token == before for before, token in pairwise(tokens)) >= len(tokens) > 0

    return 2 * sum(map(repeats, map(str.split, texts))) > len(texts)
