"""A part's metadata, inverted: for each key, the slots that have it."""

from array import array
from collections.abc import Iterator

import msgspec
import numpy as np
from numpy.typing import NDArray

from asc_core.storage.column import Column
from asc_core.storage.container import Arrays, require, rises_to
from asc_core.storage.keys import KIND_NAMES, SEPARATOR, keys_of
from asc_core.storage.strings import Strings, write_strings


class AttributesWriter:
    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}
        self._keys, self._rows = array("I"), array("I")  # parallel: one per (key, document)

    def add(self, row: int, metadata: str) -> None:
        if metadata != "{}":
            numbers, keys = self._numbers, set(keys_of(msgspec.json.decode(metadata)))
            self._keys.extend([numbers.setdefault(key, len(numbers)) for key in keys])
            self._rows.extend([row] * len(keys))

    def finish(self, slots_by_row: NDArray[np.uint32]) -> Arrays | None:
        if not (keys := sorted(self._numbers)):
            return None
        numbers = [self._numbers[key] for key in keys]
        ranks = np.argsort(numbers).astype(np.uint64)
        entries = np.sort(ranks[self._keys] << np.uint64(32) | slots_by_row[self._rows])
        counts = np.bincount(self._keys)[numbers]
        cells, overflow = write_strings(keys)
        return {
            "key_cells": cells,
            "key_overflow": overflow,
            "offsets": np.concatenate([[0], np.cumsum(counts)]).astype(np.int64),
            "slots": entries.astype(np.uint32),
        }


class Attributes:
    """Reads what AttributesWriter wrote. Raises ValueError if the arrays are inconsistent."""

    def __init__(self, arrays: Arrays, slots: int) -> None:
        self._keys = Strings(arrays["key_cells"], arrays["key_overflow"], is_text=False)
        self._offsets, self._slots = arrays["offsets"], arrays["slots"]
        require(
            len(self._offsets) == len(arrays["key_cells"]) + 1
            and rises_to(self._offsets, len(self._slots), strictly=True)
            and (self._slots < slots).all(),
            "its offsets or slots do not fit its part",
        )
        self.column = Column(self._keys, self._offsets, self._slots)

    def fields(self) -> Iterator[bytes]:
        """Yields each distinct key prefix: a field's path, SEPARATOR and a kind."""
        rank = 0
        while rank < len(self._offsets) - 1:
            path, _, value = self._keys[rank].partition(SEPARATOR)
            require(value[:1] in KIND_NAMES, f"a key of {path.decode()!r} has no kind")
            yield path + SEPARATOR + value[:1]
            rank = self._ranks(path, value[:1]).stop

    def has(self, path: bytes, kind: bytes, among: NDArray[np.bool_]) -> bool:
        """Whether any slot that `among` marks has a value of this kind in the field."""
        ranks = self._ranks(path, kind)
        slots = self._slots[self._offsets[ranks.start] : self._offsets[ranks.stop]]
        return bool(among[slots[:1]].any() or among[slots].any())

    def _ranks(self, path: bytes, kind: bytes) -> range:
        start, next_kind = path + SEPARATOR, bytes([kind[0] + 1])
        return range(*map(self._keys.count_before, (start + kind, start + next_kind)))
