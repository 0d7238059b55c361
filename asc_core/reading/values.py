"""What the numbers and times of NumPy, pandas and Arrow mean as plain Python values.

Documents and filters both come through here, so a value that was indexed always finds itself.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_narrow(dtype: Any) -> bool:
    """Whether this NumPy type is float32 or float16."""
    return bool(dtype.kind == "f" and dtype.itemsize < 8)


def widened(numbers: NDArray[Any]) -> NDArray[np.float64]:
    """Turns each float32 or float16 into the number that it prints as.

    A plain cast would turn 4.7 into 4.699999809265137, which fails the filter `>= 4.7`.
    """
    if numbers.itemsize == 2:
        return _every_float16()[numbers.astype(np.float16).view(np.uint16)]
    import pyarrow  # which prints numbers ten times as fast as NumPy does

    buffers = [None, pyarrow.py_buffer(np.ascontiguousarray(numbers, np.float32))]
    array = pyarrow.Array.from_buffers(pyarrow.float32(), numbers.size, buffers)
    wide = array.cast(pyarrow.string()).cast(pyarrow.float64())
    return np.frombuffer(wide.buffers()[1], np.float64, numbers.size).reshape(numbers.shape)


@cache
def _every_float16() -> NDArray[np.float64]:
    """Indexed by their bits. Arrow would print a float16 with the digits of a float32."""
    every = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    return np.array([float(np.format_float_scientific(each)) for each in every])


def from_numpy(value: NDArray[Any] | np.generic) -> Any:
    """A scalar becomes a Python value, and an array a list."""
    if value.dtype.kind in "mM":  # with nanoseconds, `tolist` would give integers
        return value.astype(f"{value.dtype.kind}8[us]").tolist()
    if not is_narrow(value.dtype):
        return (value.astype(float) if value.dtype.kind == "f" else value).tolist()
    if isinstance(value, np.floating):
        return float(np.format_float_scientific(value))
    return widened(np.asarray(value)).tolist()


def from_library(value: Any) -> Any:
    """The Python value or list that a scalar or a column stands for. Anything else is unchanged."""
    if isinstance(value, np.ndarray | np.generic):
        return from_numpy(value)
    if hasattr(value, "as_py"):  # one of Arrow's scalars
        width: Any = {"float": np.float32, "halffloat": np.float16}.get(str(value.type))
        return from_numpy(width(value.as_py())) if width and value.is_valid else value.as_py()
    if hasattr(value, "to_pylist"):
        return list(map(from_library, value))
    if hasattr(value, "to_numpy") and is_narrow((numbers := np.asarray(value)).dtype):
        return from_numpy(numbers)
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if getattr(value, "ndim", 0) == 1 else value


def iso_duration(nanoseconds: int) -> str:
    """Such as P1DT0.5S, which is how Python's timedelta is stored. That has no nanoseconds."""
    days, rest = divmod(abs(nanoseconds), 86_400 * 10**9)
    seconds, fraction = divmod(rest, 10**9)
    digits = f".{fraction:09}".rstrip("0") if fraction else ""
    day_part = f"{days}D" if days or not rest else ""
    return f"{'-' * (nanoseconds < 0)}P{day_part}{f'T{seconds}{digits}S' if rest else ''}"
