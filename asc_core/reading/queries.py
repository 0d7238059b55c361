"""A file of queries, in the layout of a corpus."""

from pathlib import Path

from asc_core.errors import InputError
from asc_core.reading.jsonl import read_jsonl
from asc_core.reading.records import Record, parse_record
from asc_core.reading.weights import unpack_vector


def read_queries(path: Path, kind: str) -> dict[str, str | dict[str, float]]:
    """Queries by id. One that has both text and a vector is read as an index of `kind` needs."""
    queries: dict[str, str | dict[str, float]] = {}
    for place, value in read_jsonl(path):
        record = parse_record(place, value)
        if record.id in queries:
            raise record.error("an earlier query has the same id")
        queries[record.id] = _query(record, kind)
    if not queries:
        raise InputError(f"{path} has no queries")
    return queries


def _query(record: Record, kind: str) -> str | dict[str, float]:
    text = f"{record.title} {record.text}".strip()
    if record.terms is None and kind == "vector":
        raise record.error("this query has no vector, and the index holds vectors")
    if record.terms is None or (text and kind == "text"):
        return text
    return unpack_vector(record.terms, record.weights)
