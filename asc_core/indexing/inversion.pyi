import numpy as np
from numpy.typing import NDArray

from asc_core.rows import Rows

class VectorTable:
    @property
    def numbers(self) -> dict[str, int]: ...
    def add(self, terms: list[str], weights: bytes) -> None: ...
    def rows(self) -> Rows: ...

def invert(
    vectors: Rows,
    order: NDArray[np.uint32],
    slots: NDArray[np.uint32],
    term_ranks: NDArray[np.uint32],
) -> Rows: ...
