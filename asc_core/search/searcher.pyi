from asc_core.search.answer import Answer
from asc_core.search.part import Part

class Searcher:
    def __init__(self, part: Part) -> None: ...
    def search(
        self,
        weights: dict[str, float],
        k: int,
        threshold: float,
        name: str,
        mu: float,
        eta: float,
    ) -> Answer: ...
