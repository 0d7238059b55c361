"""Whole arrays of float32 and float16, and durations, as a document's metadata stores them."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asc_contract.values import from_library, is_narrow


def widened(numbers: NDArray[Any]) -> NDArray[np.float64]:
    """Turns each float32 or float16 into the number that it prints as, like `from_library`."""
    if numbers.itemsize == 2:
        return _every_float16()[numbers.astype(np.float16).view(np.uint16)]
    import pyarrow  # which prints numbers ten times as fast as NumPy does

    buffers = [None, pyarrow.py_buffer(np.ascontiguousarray(numbers, np.float32))]
    array = pyarrow.Array.from_buffers(pyarrow.float32(), numbers.size, buffers)
    wide = array.cast(pyarrow.string()).cast(pyarrow.float64())
    return np.frombuffer(wide.buffers()[1], np.float64, numbers.size).reshape(numbers.shape)


@cache
def _every_float16() -> NDArray[np.float64]:
    """Every float16, widened, indexed by its bits. Arrow would print it as a float32."""
    every = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    return np.array([float(np.format_float_scientific(each)) for each in every])


def from_numpy(value: NDArray[Any] | np.generic) -> Any:
    """As `from_library`, but quick on a long array such as an embedding."""
    if isinstance(value, np.ndarray) and is_narrow(value.dtype):
        return widened(value).tolist()
    return from_library(value)
