import numpy as np
from numpy.typing import NDArray

from asc_core.clustering.features import Features

class Pairer:
    def __init__(self, features: Features) -> None: ...
    def arrange(self, documents: NDArray[np.uint32]) -> None: ...
