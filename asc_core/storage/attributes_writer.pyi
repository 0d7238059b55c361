import numpy as np
from numpy.typing import NDArray

from asc_core.storage.attribute_batch import AttributeBatch
from asc_core.storage.container import Arrays

class AttributesWriter:
    def add(self, batch: AttributeBatch) -> None: ...
    def finish(self, slots_by_row: NDArray[np.uint32]) -> Arrays | None: ...
