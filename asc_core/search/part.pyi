from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from asc_core.storage.frequencies import Frequencies
from asc_core.storage.part import StoredPart

class Part:
    def __init__(
        self,
        stored: StoredPart,
        norms: Sequence[NDArray[np.float32] | None] = (),
        bound_stretches: Sequence[float] = (),
        collection: tuple[Frequencies | None, int, float] = ...,
    ) -> None: ...
