from collections.abc import Mapping

from asc_core.search.part import Part

ALGORITHMS: Mapping[str, type]

class Answer:
    ids: list[str]
    scores: list[float]
    missed_bound: float
    clusters_scored: int
    segments_scored: int
    documents_scored: int
    ranks: bytes
    fields: dict[str, list[str]]

class Searcher:
    def __init__(self, part: Part) -> None: ...
    def search(
        self,
        weights: Mapping[str, float],
        k: int,
        threshold: float,
        name: str,
        mu: float,
        eta: float,
    ) -> Answer: ...
