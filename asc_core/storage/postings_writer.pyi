import numpy as np
from numpy.typing import NDArray

from asc_core.clustering import Shape
from asc_core.rows import Rows
from asc_core.storage.container import Arrays

class PostingsWriter:
    def __init__(self, shape: Shape, terms: int) -> None: ...
    def add(self, names: list[bytes], lists: Rows, norms: NDArray[np.float32] | None) -> None: ...
    def finish(self) -> Arrays: ...
