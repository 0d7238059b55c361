import numpy as np
from numpy.typing import NDArray

from asc_core.storage.container import Arrays
from asc_core.storage.sorted_slots import SortedSlots

class Attributes(SortedSlots):
    def __init__(self, arrays: Arrays, slots: int) -> None: ...
    def fields(self) -> list[bytes]: ...
    def has(self, path: bytes, kind: bytes, among: NDArray[np.bool_]) -> bool: ...
