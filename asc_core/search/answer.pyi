from asc_core.search.explanation import Explanation

class Answer:
    missed_bound: float
    clusters_scored: int
    segments_scored: int
    documents_scored: int
    places: list[dict[int, int]]
    fields: dict[str, list[str]]
    explanation: Explanation | None
    @property
    def ids(self) -> list[str]: ...
    @property
    def scores(self) -> list[float]: ...
