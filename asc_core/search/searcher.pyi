from asc_core.search.hits import Documents, Hits
from asc_core.search.planner import Plan, Selection
from asc_core.search.scratch import Scratch
from asc_core.search.sharing import PartView
from asc_core.search.terms import WeightedTerms

def run(
    searchers: tuple[Searcher, ...], documents: Documents, plans: tuple[Plan, ...], until: float
) -> list[Hits | None]: ...

class Searcher:
    part_count: int
    def __init__(self, scratch: Scratch, views: list[PartView]) -> None: ...
    def prepare(self, name: str) -> None: ...
    def add_shares(
        self,
        terms: WeightedTerms,
        labels: dict[bytes, str],
        hits: list[dict[int, int]],
        live: Selection,
        first_part: int,
        shares: list[dict[str, float]],
        deadline: float,
    ) -> set[str]: ...
