import numpy as np
from numpy.typing import NDArray

from asc_core.search.hits import Documents
from asc_core.search.planner import Selection
from asc_core.storage.part import StoredPart

_Keys = NDArray[np.uint64]

class IdOrder:
    def __init__(self, documents: Documents, parts: list[StoredPart]) -> None: ...
    def keys_from(
        self, start: bytes, selection: Selection, most: int, most_examined: int
    ) -> tuple[_Keys, bytes | None]: ...
    def id_of(self, key: int) -> bytes: ...
    def ids(self, keys: _Keys) -> list[str]: ...
    def count_within(self, keys: _Keys, room: int, extra: NDArray[np.int64] | None) -> int: ...
