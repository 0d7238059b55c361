from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asc_core.rows import Rows
from asc_core.storage.container import Arrays

class Blocks(NamedTuple):
    content: NDArray[np.uint8] | None
    starts: NDArray[np.int64]

def write_blocks(lists: Rows) -> Blocks: ...

class PositionsWriter:
    def add(self, written: Blocks) -> None: ...
    def finish(self) -> Arrays: ...
