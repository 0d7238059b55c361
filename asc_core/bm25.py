"""BM25 as a search computes it: each term adds `query weight * tf / (tf + norm)`."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from asc_contract.errors import InputError

MAX_K1 = 1000
# The floor of a norm: too small to change tf + norm, but it prevents 0 / 0 where tf is 0.
LEAST_NORM = 1e-20


class Bm25(msgspec.Struct, frozen=True):
    k1: float = 1.5
    b: float = 0.75

    def __post_init__(self) -> None:
        if not 0 <= self.k1 <= MAX_K1:
            raise InputError(f"k1 must be from 0 to {MAX_K1}, not {self.k1}")
        if not 0 <= self.b <= 1:
            raise InputError(f"b must be from 0 to 1, not {self.b}")

    def norms(self, lengths: NDArray[np.uint32], mean_length: float) -> NDArray[np.float32]:
        norms = self.k1 * (1 - self.b + self.b * lengths / mean_length)
        return np.maximum(norms, LEAST_NORM).astype(np.float32)


def mean_length(tokens: int, documents: int) -> float:
    """Returns 1 if there are no tokens: nothing can match then, but norms divide by the mean."""
    return tokens / documents if tokens else 1.0


def bound_stretch(mean_length_now: float, mean_length_at_build: float) -> float:
    """The largest factor by which tf / (tf + norm) can have grown since a part was built."""
    return max(1.0, mean_length_now / mean_length_at_build)
