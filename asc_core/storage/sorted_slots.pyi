import numpy as np
from numpy.typing import NDArray

from asc_core.storage.strings import Strings

class SortedSlots:
    def mark(
        self, prefix: bytes, ranges: list[tuple[bytes, bytes]], bitmap: NDArray[np.uint8]
    ) -> None: ...

class IdColumn(SortedSlots):
    def __init__(self, ids: Strings, slots_by_rank: NDArray[np.uint32]) -> None: ...
