import numpy as np
from numpy.typing import NDArray

from asc_core.rows import Rows

_Numbers = NDArray[np.uint32]

def invert(vectors: Rows, order: _Numbers, slots: _Numbers) -> Rows: ...
def split_columns(vectors: Rows, cuts: _Numbers, range_of: _Numbers) -> Rows: ...
def occurrence_offsets(rows: Rows) -> NDArray[np.int64]: ...
