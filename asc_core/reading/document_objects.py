"""The client's `Document` and `Hit`, and LangChain's `Document`, as the fields of a record.

They are told by their attributes, because the core imports neither library.
"""

from typing import Any

import msgspec

from asc_core.reading.options import FieldNames, Reading

FIELDS = ("id", "title", "text", "metadata")


def is_document(item: object) -> bool:
    is_ours = isinstance(item, msgspec.Struct) and set(FIELDS) <= set(item.__struct_fields__)
    return is_ours or (hasattr(item, "page_content") and hasattr(item, "metadata"))


def fields_of(document: Any, reading: Reading, remembered: FieldNames) -> dict[str, Any]:
    """Raises ValueError."""
    if hasattr(document, "page_content"):
        return _langchain_fields(document, reading, remembered)
    if document.text is None:
        raise ValueError(
            f"the hit {document.id!r} has no text; search with fields=['title', 'text', 'metadata']"
        )
    return {name: getattr(document, name) for name in FIELDS}


def _langchain_fields(document: Any, reading: Reading, remembered: FieldNames) -> dict[str, Any]:
    """Loaders seldom set an id, and there is no title, so options can name them in the metadata."""
    metadata, names = document.metadata, reading.with_defaults(remembered)
    if reading.id_field not in (None, "id", *metadata):
        raise ValueError(f"the Document's metadata has no {reading.id_field!r}, for id_field")
    id_ = metadata.get(names.id_field, getattr(document, "id", None))
    if id_ is None:
        raise ValueError(
            "the Document has no id; set one, or name one in its metadata with id_field"
        )
    title = {"title": metadata[names.title_field]} if names.title_field in metadata else {}
    return {"id": id_, **title, "text": document.page_content, "metadata": metadata}
