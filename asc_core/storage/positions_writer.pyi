from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asc_core.rows import Rows
from asc_core.storage.container import Writable
from asc_core.storage.spill import Spill

class Blocks(NamedTuple):
    content: NDArray[np.uint8] | None
    starts: NDArray[np.int64]

def write_blocks(lists: Rows) -> Blocks: ...

class PositionsWriter:
    def __init__(self, spill: Spill) -> None: ...
    def add(self, written: Blocks) -> None: ...
    def finish(self) -> Writable: ...
