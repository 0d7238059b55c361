import numpy as np
from numpy.typing import NDArray

from asc_core.rows import Rows

class Features:
    def __init__(
        self, fields: list[tuple[Rows, NDArray[np.float32] | None, list[int]]]
    ) -> None: ...
