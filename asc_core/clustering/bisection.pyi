import numpy as np
from numpy.typing import NDArray

from asc_core.clustering.piece import Piece

class Bisector:
    def __init__(self, piece: Piece, is_left: NDArray[np.bool_], kmeans: bool) -> None: ...
    def split(self) -> list[Piece]: ...
