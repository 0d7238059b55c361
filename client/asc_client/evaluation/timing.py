"""Times ways of searching against each other."""

from collections.abc import Callable, Sequence
from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from asc_contract.query import QueryLike as Query

Advance = Callable[[int], object]  # told how many searches were made

# The ways take turns on so many queries: few enough that all meet the same noise, and too many for
# one to leave its successor a warm cache.
SLICE = 100


def race(
    ways: Sequence[Callable[[Query], object]],
    queries: Sequence[Query],
    rounds: int,
    advance: Advance = lambda _: None,
) -> NDArray[np.float64]:
    """Seconds by way and query. Noise only adds time, so a query counts with its fastest round."""
    seconds = np.empty((rounds, len(ways), len(queries)))
    random = np.random.default_rng(0)
    for round_ in range(rounds):
        for start in range(0, len(queries), SLICE):
            these = queries[start : start + SLICE]
            for way in random.permutation(len(ways)):
                search, times = ways[way], []
                for query in these:
                    before = perf_counter()
                    search(query)
                    times.append(perf_counter() - before)
                seconds[round_, way, start : start + SLICE] = times
                advance(len(these))
    fastest: NDArray[np.float64] = seconds.min(axis=0)
    return fastest
