"""Writes a corpus in each format, with no code of ours, and reads one back."""

import csv
import gzip
import json
import struct
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.sparse
import zstandard

from asc_core.reading.corpus import read_corpus
from asc_core.reading.options import ReadOptions
from support.corpora import write_jsonl


def read(source, **options):
    records = read_corpus(source, ReadOptions(**options), False)
    return [(r.id, r.text, json.loads(r.metadata)) for r in records]


def ciff(path, vectors, lengths):
    """`vectors` maps ids to vectors. Protobuf field numbers come from CIFF's specification."""
    lists = {}
    for number, vector in enumerate(vectors.values()):
        for term, weight in vector.items():
            lists.setdefault(term, []).append((number, weight))
    messages = [_message({1: 1, 2: len(lists), 3: len(vectors)})]
    for term, postings in sorted(lists.items()):
        gaps = np.diff([0, *(number for number, _ in postings)]).tolist()
        each = [_message({1: gap, 2: w}) for gap, (_, w) in zip(gaps, postings, strict=True)]
        head = _message({1: term.encode(), 2: len(postings)})
        messages.append(head + b"".join(_message({4: posting}) for posting in each))
    for number, (id_, length) in enumerate(zip(vectors, lengths, strict=True)):
        messages.append(_message({1: number, 2: id_.encode(), 3: length}))
    path.write_bytes(b"".join(_varint(len(message)) + message for message in messages))
    return path


def _varint(value):
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + _varint(value >> 7)


def _message(fields):
    return b"".join(
        _varint(number << 3 | 2) + _varint(len(value)) + value
        if isinstance(value, bytes)
        else _varint(number << 3) + _varint(value)
        for number, value in fields.items()
        if value != 0
    )


def matrix(vectors):
    entries = [(w, row, int(t)) for row, vector in enumerate(vectors) for t, w in vector.items()]
    weights, rows, columns = zip(*entries, strict=True)
    shape = len(vectors), max(columns) + 1
    return scipy.sparse.csr_array((weights, (rows, columns)), shape, np.float32)


def csr(path, vectors):
    m = matrix(vectors)
    arrays = ([*m.shape, m.nnz], "<i8"), (m.indptr, "<i8"), (m.indices, "<i4"), (m.data, "<f4")
    path.write_bytes(b"".join(np.asarray(*each).tobytes() for each in arrays))
    return path


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def table(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def parquet(path, arrow_table):
    pq.write_table(arrow_table, path, row_group_size=50)
    return path


def pzstd(*pieces):
    """Before each frame, pzstd writes a skippable frame that holds its size."""
    frames = map(zstandard.compress, pieces)
    return b"".join(struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame for frame in frames)


def _of_any_rows(folder, rows):
    lines = write_jsonl(folder / "plain.jsonl", rows).read_bytes()
    yield "gzip", write(folder / "c.jsonl.gz", gzip.compress(lines)), {}
    halves = zstandard.compress(lines[:999]) + zstandard.compress(lines[999:])
    yield "zstd, in two frames and with no suffix", write(folder / "c", halves), {}
    yield "pzstd", write(folder / "p.jsonl.zst", pzstd(lines[:999], lines[999:])), {}
    yield "array", write(folder / "array.json", json.dumps(rows)), {}
    pretty = "".join(json.dumps(row, indent=1) for row in rows)
    yield "concatenated", write(folder / "objects.json", pretty), {}
    for start in range(0, len(rows), 70):
        write(folder / f"many/{start}/part.json", json.dumps(rows[start : start + 70], indent=2))
    yield "folder", write(folder / "many/README.md", "About.").parent, {}
    write(folder / "beir/queries.jsonl", lines)
    yield "BEIR", write(folder / "beir/corpus.jsonl", lines).parent, {}
    yield "Parquet", parquet(folder / "c.parquet", pa.Table.from_pylist(rows)), {}
    yield "Arrow", pa.Table.from_pylist(rows), {}
    yield "pandas", pd.DataFrame(rows), {}
    yield "pandas, by its index", pd.DataFrame(rows).set_index("id"), {}
    yield "iterator", iter(rows), {}


def of_texts(folder, rows):
    """Yields (name, source, options) per format. The texts must survive analysis unchanged."""
    yield from _of_any_rows(folder, rows)
    pairs = [(row["id"], row["text"]) for row in rows]
    yield "CSV", table(folder / "c.csv", [("docno", "contents"), *pairs]), {}
    yield "MS MARCO", table(folder / "c.tsv", pairs, delimiter="\t"), {}
    named = table(folder / "named.csv", [("key", "body"), *pairs], delimiter=";")
    yield "named fields", named, {"id_field": "key", "text_field": "body"}
    for place, (id_, text) in enumerate(pairs):
        write(folder / f"notes/{id_}.{('txt', 'md')[place % 2]}", text)
    yield "documents", folder / "notes", {}
    counts = {id_: Counter(text.split()) for id_, text in pairs}
    path = ciff(folder / "c.ciff", counts, [each.total() for each in counts.values()])
    yield "CIFF", path, {"ciff": "frequencies", "tokeniser": "lucene", "stemmer": "porter"}


def of_vectors(folder, rows):
    """As `of_texts`, for vectors. Ids must count from 0, and terms and weights be integers."""
    yield from _of_any_rows(folder, rows)
    vectors = {row["id"]: row["vector"] for row in rows}
    spread = [
        {"id": int(id_), "indices": list(map(int, vector)), "values": list(vector.values())}
        for id_, vector in vectors.items()
    ]
    yield "indices", write_jsonl(folder / "spread.jsonl", spread), {}
    nested = [{"id": row["id"], "sparse": row} for row in spread]
    for row in nested:
        row["sparse"] = {name: row["sparse"][name] for name in ("indices", "values")}
    path = parquet(folder / "nested.parquet", pa.Table.from_pylist(nested))
    yield "Parquet of indices", path, {"vector_field": "sparse"}
    maps = pa.array([list(v.items()) for v in vectors.values()], pa.map_(pa.string(), pa.float32()))
    path = parquet(folder / "maps.parquet", pa.table({"id": list(vectors), "vector": maps}))
    yield "Parquet of maps", write(folder / "maps.parquet.gz", gzip.compress(path.read_bytes())), {}
    cells = [("id", "vector"), *((id_, json.dumps(vector)) for id_, vector in vectors.items())]
    yield "CSV", table(folder / "c.csv", cells), {}
    yield "big-ann", csr(folder / "c.csr", vectors.values()), {}
    yield "SciPy", matrix(vectors.values()).tocoo(), {}
    path = ciff(folder / "c.ciff", vectors, [0] * len(vectors))
    yield "CIFF", path, {"ciff": "impacts", "tokeniser": "spaces"}
