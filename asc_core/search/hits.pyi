from collections.abc import Sequence

from asc_contract.answer import Explanation, Result, Snippet
from asc_core.search.planner import Plan
from asc_core.search.terms import WeightedTerms
from asc_core.storage.part import StoredPart

class Documents:
    def __init__(self, parts: list[StoredPart]) -> None: ...

class Hits:
    missed_bound: float
    clusters_scored: int
    segments_scored: int
    documents_scored: int
    positions: list[dict[int, int]]
    fields: dict[str, list[str]]
    explanation: Explanation | None
    snippets: list[Snippet] | None
    plan: Plan
    terms: WeightedTerms
    ids: list[str]
    scores: list[float]
    def read_fields(self, names: Sequence[str], deadline: float) -> None: ...
    def rank_facets(self, size: int | None, deadline: float) -> None: ...
    def result(self, generation: int) -> Result: ...
