from collections.abc import Sequence

from asc_contract.options import Options
from asc_core.search.terms import WeightedTerms
from asc_core.storage.part import Bitmap, StoredPart

class Selection:
    def __init__(self, parts: list[StoredPart], bitmaps: Sequence[Bitmap | None]) -> None: ...
    def allows(self, part: int, slot: int) -> bool: ...

class Plan:
    def __init__(
        self,
        terms: WeightedTerms,
        selection: Selection,
        k: int,
        threshold: float,
        options: Options,
        deadline: float,
    ) -> None: ...
