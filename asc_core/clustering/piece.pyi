import numpy as np
from numpy.typing import NDArray

class Piece:
    documents: NDArray[np.uint32]
    def __init__(
        self,
        documents: NDArray[np.uint32],
        offsets: NDArray[np.int64],
        features: NDArray[np.uint32],
        terms: int,
    ) -> None: ...
    def __len__(self) -> int: ...
