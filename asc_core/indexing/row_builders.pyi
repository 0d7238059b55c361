import numpy as np
from numpy.typing import NDArray

from asc_core.analysis import Analyser
from asc_core.reading.records import Content
from asc_core.rows import Rows

class RowBuilder:
    def add(self, content: Content) -> None: ...
    def take(self) -> tuple[bytes, Rows, NDArray[np.uint32]]: ...

class TextRowBuilder(RowBuilder):
    def __init__(self, analyser: Analyser, keeps_positions: bool) -> None: ...
