"""Verifies a shard more deeply than opening it does."""

from asc_contract.errors import CorruptIndexError
from asc_core.storage.manifest import Manifest
from asc_core.storage.place import Place
from asc_core.storage.receipts import Receipts
from asc_core.storage.shard import StoredShard
from asc_core.storage.synonyms import load_synonyms


def check_shard(place: Place, manifest: Manifest, number: int) -> None:
    """Raises CorruptIndexError, which names the file."""
    load_synonyms(place, manifest.synonyms_file)
    Receipts(place, manifest.receipts)
    shard = StoredShard(place, manifest, number, {})
    for each, part in enumerate(shard.parts):
        live_counts = part.check_content(part.marks(shard.live(each)))
        if (file := shard.entry.frequencies_file) and (shard.frequencies[each] < live_counts).any():
            raise CorruptIndexError(f"{file.name} does not fit the shard's postings")
