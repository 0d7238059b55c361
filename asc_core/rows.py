"""The sparse matrix that the stages of a build hand to each other."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

_decode_piece = msgspec.msgpack.Decoder(list[tuple[str, bytes]]).decode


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


def packed(rows: Rows, height: int) -> list[bytes]:
    """Each `height` rows in turn, in a half to a quarter of their size."""
    postings = rows.offsets[::height]
    arrays = [
        (np.diff(rows.offsets), np.arange(0, len(rows) + 1, height)),
        (rows.columns, postings),
        (rows.weights, postings),
    ]
    if rows.occurrences is not None:
        before = np.append(0, np.cumsum(rows.weights, dtype=np.int64))
        arrays.append((rows.occurrences, before[postings]))
    pieces = zip(*(_cut(_narrowed(values), cuts) for values, cuts in arrays), strict=True)
    return list(map(msgspec.msgpack.encode, pieces))


def unpacked(pieces: Iterable[bytes], width: int) -> Rows:
    """The rows of all the pieces, one below the other."""
    sizes, columns, weights, *occurrences = (
        [np.frombuffer(content, dtype) for dtype, content in array]
        for array in zip(*map(_decode_piece, pieces), strict=True)
    )
    return Rows(
        np.cumsum(np.concatenate([[0], *sizes], dtype=np.int64)),
        np.concatenate(columns, dtype=np.uint32),
        np.concatenate(weights, dtype=np.float32),
        width,
        np.concatenate(occurrences[0], dtype=np.uint32) if occurrences else None,
    )


def _cut(values: NDArray[Any], cuts: NDArray[np.int64]) -> list[tuple[str, memoryview]]:
    dtype, content = values.dtype.str, values.data
    return [(dtype, content[start:end]) for start, end in pairwise(cuts.tolist())]


def _narrowed(values: NDArray[Any]) -> NDArray[Any]:
    """Values that are not negative, in the smallest type that holds them exactly."""
    if (top := values.max(initial=0)) > np.iinfo(np.uint16).max:
        return values
    narrow = values.astype(np.min_scalar_type(int(top)))
    return narrow if values.dtype.kind != "f" or np.array_equal(narrow, values) else values
