"""What a write returns."""

from typing import Any

import msgspec


class Commit(msgspec.Struct):
    """What a `Writer`'s commit did, or one call of a client. Calls can share a generation."""

    generation: int = 0  # the previous one, if nothing changed
    documents: int = 0  # in the index now
    added: int = 0
    replaced: int = 0
    deleted: int = 0
    unknown_ids: list[str] = []  # ids that were to be deleted but were not in the index
    updated: int = 0

    @property
    def has_changes(self) -> bool:
        return bool(self.added or self.replaced or self.deleted or self.updated)

    def to_dict(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)
