"""What the readers of new documents need to know about the documents already in the index."""

from collections.abc import Container
from itertools import chain

import msgspec
import numpy as np

from asc_contract.filter import Filter
from asc_core.filtering.evaluation import FilterEvaluator
from asc_core.storage.keys import BOOLEAN, KIND_NAMES, NUMBER, STRING, TIME
from asc_core.updating.generation import NextGeneration
from asc_core.updating.intake import KnownConventions

SAMPLE_SIZE = 256
SCALARS = {STRING, BOOLEAN, NUMBER, TIME}


class DraftContents:
    """A document that this commit deletes still counts, as it is often about to be added again."""

    def __init__(self, generation: NextGeneration, added_ids: Container[str]) -> None:
        self._next, self._added_ids = generation, added_ids

    def conventions(self) -> str:
        schema = self._next.last.schema
        searched = [field.name for field in schema.search_fields]
        known = KnownConventions(schema.field_names, searched, self._next.roots)
        return msgspec.json.encode(known).decode()

    def column(self, name: str) -> tuple[str, str | None]:
        field = self._next.catalogue.spelling(name)
        ever = self._next.catalogue.kinds(field) & SCALARS
        kinds = {kind for kind in ever if self._has(field, kind)}
        # A field that has only ever held strings stays so, even if all its documents are deleted.
        if STRING in kinds or ever == {STRING}:
            return field, KIND_NAMES[STRING]
        return field, KIND_NAMES[kinds.pop()] if len(kinds) == 1 else None

    def path_of(self, id_: str) -> str | None:
        if id_ in self._added_ids:
            return ""
        for part in self._next.parts_for(id_):
            stored, rank = part.stored, part.stored.ids.find(id_.encode())
            if rank is None:
                continue
            if part.live[slot := stored.slots_by_rank[rank]] or part.committed[slot]:
                if not stored.fields:
                    return ""
                ((_, (*_, metadata)),) = stored.fields.read([rank])
                return str(msgspec.json.decode(metadata).get("path", ""))
        return None

    def sample(self) -> list[str]:
        has_path, ids = FilterEvaluator(Filter({"path": {"$exists": True}})), []
        parts = list(chain(*self._next.shards))
        for part in parts:
            stored, marks = part.stored, part.live | part.committed
            if self._next.last.schema.can_filter_on("path"):
                marks = stored.marks(has_path.admitted(stored, stored.bitmap(marks)))
            ranks = np.flatnonzero(marks[stored.slots_by_rank])
            step = 1 + len(ranks) * len(parts) // SAMPLE_SIZE
            ids += [stored.ids[rank].decode() for rank in ranks[::step].tolist()]
        return ids

    def _has(self, field: str, kind: bytes) -> bool:
        return any(
            attributes.has(field.encode(), kind, part.live | part.committed)
            for part in chain(*self._next.shards)
            if (attributes := part.stored.attributes)
        )
