import numpy as np
from numpy.typing import NDArray

from asc_core.rows import Rows

class Features:
    def __init__(self, vectors: Rows, norms: NDArray[np.float32] | None) -> None: ...
