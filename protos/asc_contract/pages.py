"""The pages in which shards hand over their documents and their schema."""

from typing import Any

import msgspec

from asc_contract.answer import Document
from asc_contract.limits import MAX_PAGE_BYTES

Vectors = dict[str, dict[str, float]]  # one document's weights by term, for each search field


class PageRequest(msgspec.Struct, frozen=True):
    """Asks for a page of documents. `ScanRequest` in search.proto explains the fields."""

    start_id: str = ""
    most_bytes: int = MAX_PAGE_BYTES
    defers_large: bool = False
    vectors: bool = False


class Page(msgspec.Struct, frozen=True):
    """Documents by ascending id. A page can be empty without being the last."""

    documents: list[Document]
    vectors: list[Vectors]  # for each document, if they were asked for
    next_id: str | None  # where the next page starts; None after the last


class SchemaPage(msgspec.Struct, frozen=True):
    """Some of the metadata's fields, with the rest of what `IndexSchema` needs from a shard."""

    metadata_fields: dict[str, tuple[str, ...]]
    next_cursor: bytes  # empty after the last page
    unindexed_fields: tuple[str, ...]
    build_options: dict[str, Any]
    has_synonyms: bool
