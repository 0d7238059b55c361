import numpy as np
from numpy.typing import NDArray

from asc_contract.pages import Vectors
from asc_core.storage.part import StoredPart

class VectorRows:
    def __init__(
        self,
        parts: list[StoredPart],
        keys: NDArray[np.uint64],
        fields: dict[int, str],
        most_postings: int,
    ) -> None: ...
    @property
    def count(self) -> int: ...
    def fill(self, until: float) -> bool: ...
    def sizes(self, first: int, end: int) -> NDArray[np.int64]: ...
    def vectors(self, first: int, end: int) -> list[Vectors]: ...
