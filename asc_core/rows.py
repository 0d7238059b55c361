"""The sparse matrix that the stages of a build hand to each other."""

import pickle
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Rows:
    """Row i holds columns[offsets[i]:offsets[i + 1]], with their weights."""

    offsets: NDArray[np.int64]
    columns: NDArray[np.uint32]
    weights: NDArray[np.float32]
    width: int
    # For text with positions: each posting's occurrences in turn, as many as its weight says.
    # storage/positions.pxd says what one holds.
    occurrences: NDArray[np.uint32] | None = None

    def __len__(self) -> int:
        return len(self.offsets) - 1


def packed(rows: Rows) -> bytes:
    """The rows in a half to a quarter of their size."""
    arrays = np.diff(rows.offsets), rows.columns, rows.weights, rows.occurrences
    return pickle.dumps([each if each is None else _narrowed(each) for each in arrays], protocol=5)


def unpacked(pieces: Iterable[bytes], width: int) -> Rows:
    """The rows of all the pieces, one below the other."""
    sizes, columns, weights, occurrences = zip(*map(pickle.loads, pieces), strict=True)
    return Rows(
        np.cumsum(np.concatenate([[0], *sizes], dtype=np.int64)),
        np.concatenate(columns, dtype=np.uint32),
        np.concatenate(weights, dtype=np.float32),
        width,
        None if occurrences[0] is None else np.concatenate(occurrences, dtype=np.uint32),
    )


def _narrowed(values: NDArray[Any]) -> NDArray[Any]:
    """Values that are not negative, in the smallest type that holds them exactly."""
    if (top := values.max(initial=0)) > np.iinfo(np.uint16).max:
        return values
    narrow = values.astype(np.min_scalar_type(int(top)))
    return narrow if values.dtype.kind != "f" or np.array_equal(narrow, values) else values
