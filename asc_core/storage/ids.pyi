import numpy as np
from numpy.typing import NDArray

def write_ids(ids: list[bytes]) -> tuple[NDArray[np.uint64], NDArray[np.uint8]]: ...
