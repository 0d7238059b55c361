"""The sparse matrix that the stages of a build hand to each other."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Rows:
    """Row i holds columns[offsets[i]:offsets[i + 1]], with their weights."""

    offsets: NDArray[np.int64]
    columns: NDArray[np.uint32]
    weights: NDArray[np.float32]
    width: int
    # For text with positions: each posting's occurrences in turn, as many as its weight says.
    # storage/positions.pxd says what one holds.
    occurrences: NDArray[np.uint32] | None = None

    def __len__(self) -> int:
        return len(self.offsets) - 1
