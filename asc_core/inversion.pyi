import numpy as np
from numpy.typing import NDArray

from asc_core.rows import Rows

def invert(
    vectors: Rows,
    order: NDArray[np.uint32],
    slots: NDArray[np.uint32],
    term_ranks: NDArray[np.uint32],
) -> Rows: ...
def occurrence_offsets(rows: Rows) -> NDArray[np.int64]: ...
