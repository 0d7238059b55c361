"""Read and write documents and queries in the BEIR and Anserini layouts.

The benchmark parses its input itself, so that a fault in ASC's reader shows up as lost recall.
"""

import gzip
import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

Vector = dict[str, float]
Record = tuple[str, str | Vector]
Document = dict[str, Any]


def read_records(path: Path) -> Iterator[Record]:
    """Yield each id with its text or vector, from JSON Lines or TSV, gzipped or not."""
    return _read(path, _record)


def read_documents(path: Path) -> Iterator[Document]:
    """Yield each record with all its fields."""
    return _read(path, dict)


def text_of(document: Document) -> str:
    """Its text, without the title."""
    return document["contents"] if "contents" in document else document["text"]


def write_vectors(path: Path, records: Iterable[tuple[str, Vector]]) -> None:
    """Write Anserini's layout. The file gets its name only once it is whole."""
    partial = path.with_name(path.name + ".partial")
    with partial.open("wb") as out:
        for id_, vector in records:
            out.write(msgspec.json.encode({"id": id_, "vector": vector}) + b"\n")
    partial.replace(path)


def as_vector(content: str | Vector) -> Vector:
    """Anserini's topic files spell a weight by repeating its token."""
    return dict(Counter(content.split())) if isinstance(content, str) else content


def fingerprint(path: Path) -> str:
    """Name a file by its content, as a cache key."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def _read(path: Path, convert: Callable[[Document], Any]) -> Iterator[Any]:
    parse = _parse_tsv if ".tsv" in path.suffixes else msgspec.json.decode
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    yield convert(parse(line))
            except (KeyError, TypeError, ValueError, msgspec.DecodeError) as error:
                raise SystemExit(f"{path}, line {number}: not a record ({error!r})") from error


def _record(document: Document) -> Record:
    id_ = str(document["_id"] if "_id" in document else document["id"])
    if "vector" in document:
        return id_, document["vector"]
    body = text_of(document)
    return id_, f"{document['title']} {body}" if document.get("title") else body


def _parse_tsv(line: bytes) -> Document:
    id_, text = line.decode().rstrip("\r\n").split("\t", 1)
    return {"id": id_, "text": text}
