"""Detects a file's format and reads its records."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from asc_contract.errors import InputError
from asc_core.reading.file_ids import DOCUMENT_SUFFIXES
from asc_core.reading.formats.arrow import read_parquet
from asc_core.reading.formats.ciff import read_ciff
from asc_core.reading.formats.csr import read_csr
from asc_core.reading.formats.documents import read_document
from asc_core.reading.formats.json_values import read_json
from asc_core.reading.formats.tables import SAMPLE_LINES, looks_like_a_table, read_table
from asc_core.reading.formats.topics import read_topics
from asc_core.reading.options import ReadOptions
from asc_core.reading.records import Record, RecordParser
from asc_core.reading.source import Source
from asc_core.reading.streams import STDIN, opened, suffix_of
from asc_core.workers import Workers

Reader = Callable[[Source], Iterator[Record]]

BINARY = re.compile(r"[\0-\x08]")
READERS: dict[str, Reader] = {
    "json": read_json,
    "jsonl": read_json,
    "csv": read_table,
    "tsv": read_table,
    "parquet": read_parquet,
    "ciff": read_ciff,
    "csr": read_csr,
    "topics": read_topics,
    "text": read_document,
}
BY_SUFFIX: dict[str, Reader] = {
    **{
        f".{name}": READERS[name]
        for name in ("json", "jsonl", "csv", "tsv", "parquet", "ciff", "csr")
    },
    ".ndjson": read_json,
    **dict.fromkeys(DOCUMENT_SUFFIXES, read_document),
}


def named_reader(name: str | None) -> Reader | None:
    if name and name.lower() not in READERS:
        raise InputError(f"format must be one of {', '.join(READERS)}, not {name!r}")
    return READERS[name.lower()] if name else None


def read_file(
    path: Path,
    reading: ReadOptions,
    parser: RecordParser,
    workers: Workers,
    advance: Callable[[int], object] = lambda _: None,
    folder: Path | None = None,
) -> Iterator[Record]:
    with opened(path, advance) as stream:
        source = Source(path, stream, reading, parser, folder, workers)
        reader = named_reader(reading.format) or BY_SUFFIX.get(suffix_of(path))
        # Tables, topics and JSON are often saved as .txt.
        if not reader or (suffix_of(path) == ".txt" and not (folder or reading.format)):
            reader = _by_content(source)
        yield from reader(source)


def _by_content(source: Source) -> Reader:
    start = source.stream.peek()
    if start.startswith(b"PAR1"):
        return read_parquet
    if source.reading.ciff:
        return read_ciff
    try:
        text = start.decode(source.reading.encoding, "replace").lstrip("\ufeff \t\r\n")
    except UnicodeError:
        text = ""
    lines = text.splitlines()[:SAMPLE_LINES]
    if text.startswith("{") or "".join(text[:1000].split()).startswith(("[{", "[]")):
        return read_json
    if source.parser.are_queries and ("<top>" in text.lower() or "<topic " in text.lower()):
        return read_topics
    if text.startswith("<DOC>") or (BINARY.search(text) and suffix_of(source.path) != ".txt"):
        raise InputError(
            f"{source.name} is in no format that is read here. If it is text, name its --encoding; "
            "if it is a workbook, save it as CSV; if it is CIFF or .csr, pass --format; if it is "
            "compressed, use gzip or zstd"
        )
    is_tabular = source.path == STDIN or suffix_of(source.path) != ".txt" or source.reading.columns
    if is_tabular or source.parser.are_queries or looks_like_a_table(source, lines[:-1] or lines):
        return read_table
    return read_document
