"""Reads the Common Index File Format: a header, the posting lists, then the documents."""

import array
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from asc_contract.errors import InputError
from asc_contract.values import checked_id
from asc_core.inversion import invert
from asc_core.reading.records import Record
from asc_core.reading.source import Source
from asc_core.reading.weights import pack_vector
from asc_core.rows import Rows

PACKAGE = "asc_core.ciff."  # cut from protobuf's errors, as it means nothing to a user
MAX_MESSAGE_BYTES = 2**31 - 1  # protobuf's own limit
READ_BYTES = 1 << 24


def read_ciff(source: Source) -> Iterator[Record]:
    from google.protobuf.message import DecodeError

    if not source.reading.ciff:
        raise InputError(
            f"{source.name}: a CIFF file does not say what it holds, nor how its terms were made. "
            "For Anserini's BM25 indexes, pass --ciff frequencies --tokeniser lucene --stemmer "
            "porter. For a learned model's, pass --ciff impacts --tokeniser spaces"
        )
    try:
        yield from _records(source.name, source.stream, source.reading.ciff == "frequencies")
    except (DecodeError, ValueError) as error:
        cause = str(error) if type(error) is ValueError else str(error).replace(PACKAGE, "")
        raise InputError(f"{source.name} is not sound CIFF: {cause}") from error


def _records(name: str, stream: BinaryIO, has_frequencies: bool) -> Iterator[Record]:
    from asc_core.reading.formats.ciff_pb2 import DocRecord, Header

    header = Header.FromString(_next_message(stream))
    if header.version != 1 or min(header.num_postings_lists, header.num_docs) < 0:
        raise ValueError(f"its header is not that of version 1, but of {header.version}")
    if has_frequencies and header.total_docs > header.num_docs:
        raise ValueError(
            f"it has {header.num_docs:,} of its collection's {header.total_docs:,} "
            "documents, so BM25 would be wrong"
        )
    terms, lists = _read_lists(stream, header.num_postings_lists)
    documents = [DocRecord.FromString(_next_message(stream)) for _ in range(header.num_docs)]
    if stream.read(1):
        raise ValueError(f"it goes on after the {header.num_docs:,} documents of its header")
    vectors = _by_document(lists, np.array([each.docid for each in documents], np.int64))
    del lists
    for row, document in enumerate(documents):
        if document.doclength < 0:
            raise ValueError(f"document {document.docid} has a negative length")
        start, end = vectors.offsets[row : row + 2]
        names = map(terms.__getitem__, vectors.columns[start:end].tolist())
        record = Record(f"{name}: document {document.docid}", checked_id(document.collection_docid))
        weights = dict(zip(names, vectors.weights[start:end].tolist(), strict=True))
        record.terms, record.weights = pack_vector(weights)
        record.length = document.doclength if has_frequencies else None
        yield record


def _read_lists(stream: BinaryIO, count: int) -> tuple[list[str], Rows]:
    from asc_core.reading.formats.ciff_pb2 import PostingsList

    terms: dict[str, None] = {}
    offsets, numbers, weights = array.array("q", [0]), array.array("I"), array.array("f")
    for _ in range(count):
        term = (message := PostingsList.FromString(_next_message(stream))).term
        postings = message.postings[:]
        gaps = np.array([posting.docid for posting in postings], np.int64)
        if term in terms or (gaps[:1] < 0).any() or (gaps[1:] < 1).any() or gaps.sum() >> 31:
            raise ValueError(f"term {term!r} comes twice, or its documents are out of order")
        terms[term] = None
        numbers.frombytes(gaps.cumsum().astype(np.uint32).tobytes())
        weights.fromlist([posting.tf for posting in postings])
        offsets.append(len(numbers))
    return list(terms), Rows(np.asarray(offsets), np.asarray(numbers), np.asarray(weights), 0)


def _by_document(lists: Rows, numbers: Any) -> Rows:
    """Inverts the lists. Document numbers can have gaps, in an export for some queries only."""
    order = np.argsort(numbers)
    ascending, columns = np.append(numbers[order], 2**32), lists.columns
    if (ascending[1:] == ascending[:-1]).any():
        raise ValueError("two documents have one number")
    if not np.array_equal(ascending[:-1], np.arange(len(numbers))):
        columns = ascending.searchsorted(lists.columns).astype(np.uint32)
        if (ascending[columns] != lists.columns).any():
            raise ValueError("a posting is of a document that it does not have")
    elif len(columns) and columns.max() >= len(numbers):
        raise ValueError("a posting is of a document that it does not have")
    terms, rows = np.arange(len(lists), dtype=np.uint32), order.astype(np.uint32)[columns]
    return invert(Rows(lists.offsets, rows, lists.weights, len(numbers)), terms, terms)


def _next_message(stream: BinaryIO) -> bytes:
    """Reads a length-prefixed message. Protobuf's reader allocates whatever size a file claims."""
    size = 0
    for shift in range(0, 35, 7):
        size |= (byte := _exactly(stream, 1)[0]) % 128 << shift
        if byte < 128:
            break
    if byte >= 128 or size > MAX_MESSAGE_BYTES:
        raise ValueError("a message's size is damaged")
    return _exactly(stream, size)


def _exactly(stream: BinaryIO, size: int) -> bytes:
    pieces = []
    while size:
        if not (piece := stream.read(min(size, READ_BYTES))):
            raise ValueError("it is cut short")
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)
