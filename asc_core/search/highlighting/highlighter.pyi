from asc_contract.answer import Snippet
from asc_core.search.hits import Hits
from asc_core.storage.manifest import Manifest
from asc_core.storage.shard import StoredShard

class Highlighter:
    def __init__(self, manifest: Manifest, shards: list[StoredShard]) -> None: ...
    def snippets(self, hits: Hits, length: int, deadline: float) -> list[Snippet]: ...
