"""Tantivy's index of the corpus, and the calls of it that stand for each of ASC's options."""

import hashlib
import json
import logging
import shutil
from pathlib import Path
from typing import Any

import msgspec

from asc_core.analysis.settings import LUCENE_STOP_WORDS
from indexes import ids_in_order
from paging.cases import PLAIN, K
from processes import Worker
from records import read_documents, read_records

log = logging.getLogger(__name__)

# By kind of case: each call's name in `tantivy_worker.py`, and its title.
CALLS = {
    PLAIN: {"top": f"top {K}"},
    "count": {"counted": f"top {K} with its count"},
    "facet": {"aggregation": "aggregation alone", "top and aggregation": f"top {K}, aggregation"},
    "highlight": {"snippets": f"top {K}, snippets"},
}


def open_index(worker: Worker, home: Path, corpus: Path, ours: Path, facets: list[str]) -> None:
    """Builds it first, in the document order of `ours`, unless a whole one is there."""
    folder = home / hashlib.sha256(repr(sorted(facets)).encode()).hexdigest()[:12]
    index, order, stop_words = folder / "index", folder / "ids.json", list(LUCENE_STOP_WORDS)
    if not order.exists():
        log.info("building %s", index)
        shutil.rmtree(folder, ignore_errors=True)
        index.mkdir(parents=True)
        ids, lines = ids_in_order(ours), folder / "documents.jsonl"
        documents = _documents(corpus, facets)
        lines.write_bytes(msgspec.json.Encoder().encode_lines(map(documents.get, ids)))
        worker.call("build", str(index), str(lines), list(map(column_of, facets)), stop_words)
        lines.unlink()
        order.write_text(json.dumps(ids))
    worker.call("open", str(index), json.loads(order.read_bytes()), stop_words)


def column_of(field: str) -> str:
    """Tantivy would take a dot for a path into JSON, and `text` is taken."""
    return "facet_" + field.replace(".", "_")


def _documents(corpus: Path, facets: list[str]) -> dict[str, dict[str, Any]]:
    documents = {}
    for (id_, text), record in zip(read_records(corpus), read_documents(corpus), strict=True):
        metadata = record.get("metadata", {})
        documents[id_] = {"text": text} | {column_of(f): _values(metadata, f) for f in facets}
    return documents


def _values(value: Any, field: str) -> list[str]:
    for name in field.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return sorted(
        {str(each) for each in (value if isinstance(value, list) else [value]) if each is not None}
    )
