"""Shows where in an index a build put each document."""

from asc_core.storage.locate import place_at
from asc_core.storage.shard import StoredShard


def clustered_ids(folder):
    place = place_at(folder)
    (part,) = StoredShard(place, place.current(), 0, {}).parts
    return [part.ids[rank].decode() for rank in part.arrays["ranks"][part.shape.document_slots()]]
