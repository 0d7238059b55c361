from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asc_core.clustering import Shape
from asc_core.rows import Rows
from asc_core.storage.container import Writable
from asc_core.storage.spill import Spill

class Records(NamedTuple):
    content: NDArray[np.uint8]
    starts: NDArray[np.int64]
    hashes: NDArray[np.uint32]

def write_records(
    prefix: bytes,
    names: bytes,
    first_number: int,
    lists: Rows,
    norms: NDArray[np.float32] | None,
    shape: Shape,
) -> Records: ...

class PostingsWriter:
    terms: int
    def __init__(self, spill: Spill) -> None: ...
    def add(self, written: Records) -> None: ...
    def finish(self) -> Writable: ...
