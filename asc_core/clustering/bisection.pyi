import numpy as np
from numpy.typing import NDArray

from asc_core.clustering.features import Features

class Bisector:
    def __init__(self, features: Features, kmeans: bool) -> None: ...
    def split(self, documents: NDArray[np.uint32], cut: int) -> None: ...
