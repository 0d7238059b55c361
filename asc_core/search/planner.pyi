from asc_contract.filter import Filter
from asc_contract.options import Options
from asc_contract.query import QueryLike
from asc_core.filtering.catalogue import Catalogue
from asc_core.search.synonyms import Synonyms
from asc_core.search.terms import WeightedTerms
from asc_core.storage.manifest import Manifest
from asc_core.storage.shard import StoredShard

class Selection:
    def allows(self, part: int, slot: int) -> bool: ...

class Plan: ...

class Planner:
    live: Selection
    def __init__(
        self,
        manifest: Manifest,
        shards: list[StoredShard],
        catalogue: Catalogue,
        synonyms: Synonyms | None,
    ) -> None: ...
    def plan(
        self,
        query: QueryLike,
        k: int,
        threshold: float,
        options: Options,
        deadline: float,
        terms: WeightedTerms | None,
    ) -> Plan: ...
    def check_stores_fields(self) -> None: ...
    def select(self, filter_: Filter | None, deadline: float) -> Selection: ...
