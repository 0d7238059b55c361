from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from asc_core.clustering.piece import Piece
from asc_core.rows import Rows

_Floats = NDArray[np.float32]
_Batch = tuple[NDArray[np.uint8], NDArray[np.uint32]]

def sample_of(weights: _Floats) -> _Floats: ...

class Features:
    def __init__(
        self, frequencies: list[NDArray[np.int64]], samples: list[_Floats | None]
    ) -> None: ...
    def of(self, fields: list[Rows], field_norms: list[_Floats | None]) -> _Batch: ...
    def piece(self, batches: Iterable[_Batch]) -> Piece: ...
