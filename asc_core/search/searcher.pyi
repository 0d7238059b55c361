from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from asc_core.search.answer import Answer
from asc_core.search.options import Options
from asc_core.search.part import Part
from asc_core.search.scratch import Scratch
from asc_core.search.sharing import PartView
from asc_core.storage.strings import Strings

class Selection:
    def __init__(self, parts: list[Part], bitmaps: Sequence[NDArray[np.uint8] | None]) -> None: ...
    def allows(self, part: int, slot: int) -> bool: ...

class Searcher:
    def __init__(self, scratch: Scratch, views: list[PartView], ids: list[Strings]) -> None: ...
    def search(
        self,
        weights: dict[str, float],
        k: int,
        threshold: float,
        options: Options,
        selection: Selection,
        deadline: float,
    ) -> Answer: ...
    def prepare(self, name: str) -> None: ...
    def shares(
        self,
        weights: dict[str, float],
        hits: list[dict[int, int]],
        live: Selection,
        deadline: float,
    ) -> tuple[set[str], list[dict[str, float]]]: ...
