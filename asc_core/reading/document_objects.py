"""Turns the client's `Document` and `Hit`, and LangChain's `Document`, into a record's fields.

These classes are recognised by their attributes, because the core imports neither library.
"""

from typing import Any

import msgspec

from asc_core.reading.options import FieldNames, ReadOptions

FIELDS = ("id", "title", "text", "metadata")


def is_document(item: object) -> bool:
    is_ours = isinstance(item, msgspec.Struct) and set(FIELDS) <= set(item.__struct_fields__)
    return is_ours or (hasattr(item, "page_content") and hasattr(item, "metadata"))


def fields_of(document: Any, reading: ReadOptions, index_fields: FieldNames) -> dict[str, Any]:
    """Raises ValueError if the object lacks its text or its id."""
    if hasattr(document, "page_content"):
        return _langchain_fields(document, reading, index_fields)
    if document.text is None:
        raise ValueError(
            f"the hit {document.id!r} has no text; search with fields=['title', 'text', 'metadata']"
        )
    fields = {name: getattr(document, name) for name in FIELDS}
    vector = getattr(document, "vector", None)  # from `scan(vectors=True)`
    return fields if vector is None else fields | {"vector": vector}


def _langchain_fields(
    document: Any, reading: ReadOptions, index_fields: FieldNames
) -> dict[str, Any]:
    """LangChain has no title and seldom an id, so options can name metadata keys for both."""
    metadata, names = document.metadata, reading.with_defaults(index_fields)
    if reading.id_field not in (None, "id", *metadata):
        raise ValueError(f"the Document's metadata has no {reading.id_field!r}, for id_field")
    id_ = metadata.get(names.id_field, getattr(document, "id", None))
    if id_ is None:
        raise ValueError(
            "the Document has no id; set one, or name one in its metadata with id_field"
        )
    title = {"title": metadata[names.title_field]} if names.title_field in metadata else {}
    return {"id": id_, **title, "text": document.page_content, "metadata": metadata}
