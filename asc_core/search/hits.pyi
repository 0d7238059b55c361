from asc_contract.answer import Explanation, Result
from asc_core.search.terms import WeightedTerms

class Hits:
    missed_bound: float
    clusters_scored: int
    segments_scored: int
    documents_scored: int
    positions: list[dict[int, int]]
    fields: dict[str, list[str]]
    explanation: Explanation | None
    terms: WeightedTerms
    ids: list[str]
    scores: list[float]
    def result(self, generation: int) -> Result: ...
