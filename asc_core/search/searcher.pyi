from asc_core.search.hits import Hits
from asc_core.search.planner import Plan, Selection
from asc_core.search.scratch import Scratch
from asc_core.search.sharing import PartView
from asc_core.search.terms import WeightedTerms
from asc_core.storage.strings import Strings

class Searcher:
    def __init__(self, scratch: Scratch, views: list[PartView], ids: list[Strings]) -> None: ...
    def run(self, plan: Plan) -> Hits: ...
    def prepare(self, name: str) -> None: ...
    def shares(
        self, terms: WeightedTerms, hits: list[dict[int, int]], live: Selection, deadline: float
    ) -> tuple[set[str], list[dict[str, float]]]: ...
