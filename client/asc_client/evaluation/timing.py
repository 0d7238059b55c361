"""Times several search functions against each other."""

from collections.abc import Callable, Sequence
from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from asc_contract.query import QueryLike

Advance = Callable[[int], object]  # a progress callback, given the number of searches just made

# The functions take turns on slices of this many queries: few enough that all see the same machine
# noise, and enough that one does not leave a warm cache for the next.
QUERIES_PER_TURN = 100


def race(
    searches: Sequence[Callable[[QueryLike], object]],
    queries: Sequence[QueryLike],
    rounds: int,
    advance: Advance = lambda _: None,
) -> NDArray[np.float64]:
    """Seconds by function and query: the fastest of the rounds, since noise only adds time."""
    seconds = np.empty((rounds, len(searches), len(queries)))
    random = np.random.default_rng(0)
    for round_ in range(rounds):
        for start in range(0, len(queries), QUERIES_PER_TURN):
            batch = queries[start : start + QUERIES_PER_TURN]
            for number in random.permutation(len(searches)):
                search, times = searches[number], []
                for query in batch:
                    before = perf_counter()
                    search(query)
                    times.append(perf_counter() - before)
                seconds[round_, number, start : start + QUERIES_PER_TURN] = times
                advance(len(batch))
    fastest: NDArray[np.float64] = seconds.min(axis=0)
    return fastest
