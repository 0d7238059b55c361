"""Time calls one by one. It needs only the standard library, so any release's Python can run it."""

import gc
from collections.abc import Callable, Iterable
from time import perf_counter_ns


def time_each(calls: Iterable[Callable[[], object]]) -> list[int]:
    """The nanoseconds that each call takes."""
    times = []
    gc.disable()  # as `timeit` does: a collection would bill one query for the harness's heap
    for call in calls:
        start = perf_counter_ns()
        call()
        times.append(perf_counter_ns() - start)
    gc.enable()
    return times
