from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from asc_core.storage.part import StoredPart

class Part:
    def __init__(
        self,
        stored: StoredPart,
        norms: Sequence[NDArray[np.float32] | None] = (),
        bound_stretches: Sequence[float] = (),
        term_weights: NDArray[np.float32] | None = None,
    ) -> None: ...
