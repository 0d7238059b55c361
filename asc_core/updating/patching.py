"""Makes a stored document into a record again, with other metadata."""

from typing import Any

import msgspec
import numpy as np

from asc_contract.writes import Update, UsualDocument
from asc_core.analysis.metadata_texts import key_for
from asc_core.indexing.preparing import Preparer
from asc_core.reading.names import DOCUMENT_NAMES
from asc_core.reading.options import ReadOptions
from asc_core.reading.records import Record, RecordParser
from asc_core.schema import Schema
from asc_core.storage.part import StoredPart
from asc_core.updating.merging import field_reader

# Values that a patch does not touch keep their stored text, and so all their digits.
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def patched_record(part: StoredPart, rank: int, update: Update, schema: Schema) -> Record:
    """Vectors are read back from the postings, so no model runs and nothing is pruned twice."""
    assert part.fields
    ((_, (title, text, metadata)),) = part.fields.read([rank])
    patch = msgspec.json.decode(update.patch)
    document = UsualDocument(update.id, title, text, _merged(metadata.encode(), patch))
    record = RecordParser(DOCUMENT_NAMES, ReadOptions()).parse("the update", document)
    if schema.search_fields:
        (record,) = Preparer(schema, None).prepare_some(iter([record]))
    chosen = np.zeros(part.shape.slots, bool)
    chosen[slot := int(part.slots_by_rank[rank])] = True
    for number, field in enumerate(schema.fields):
        is_patched = field.source == "metadata" and key_for(field.name, tuple(patch))[0] is not None
        has_no_text = not (schema.search_fields or schema.positions or text)  # as from CIFF
        if (field.kind == "vector" and not is_patched) or has_no_text:
            record.contents[field.name] = field_reader(part, chosen, schema, number)(slot)
    return record


def _merged(target: bytes, patch: dict[str, Any]) -> dict[str, Any]:
    """JSON Merge Patch: None removes a key, objects are merged, and other values replace."""
    merged: dict[str, Any] = _members(target) if target.startswith(b"{") else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            merged[key] = _merged(bytes(merged.get(key, b"")), value)
        else:
            merged[key] = value
    return merged
