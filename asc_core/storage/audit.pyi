import numpy as np
from numpy.typing import NDArray

from asc_core.clustering import Shape

class Auditor:
    def __init__(
        self, records: NDArray[np.uint8], term_table: NDArray[np.uint32], shape: Shape, fields: int
    ) -> None: ...
    def check_structure(self) -> int: ...
    def check_content(
        self,
        live: NDArray[np.uint8],
        occupied: NDArray[np.uint8],
        norms: list[NDArray[np.float32] | None],
    ) -> NDArray[np.int64]: ...
