"""How many cores may build or unpack an index, and how that work is shared among threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, islice
from math import ceil
from pathlib import Path
from typing import TypeVar

from asc_contract.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

# A container's limits. Each says "max" if there is none.
CPU_LIMIT = Path("/sys/fs/cgroup/cpu.max")  # a quota and a period
MEMORY_LIMIT = Path("/sys/fs/cgroup/memory.max")
# A pod often has a memory limit and no CPU limit, on a node with far more cores than would fit.
MEMORY_PER_CORE = 512 << 20


def usable_cores() -> int:
    """ASC_CORES, or else the cores that this process and its container were given."""
    if wanted := os.environ.get("ASC_CORES"):
        if not wanted.strip().isdecimal() or int(wanted) < 1:
            raise InputError(f"ASC_CORES must be a whole number from 1 up, not {wanted!r}")
        return int(wanted)
    given = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [given or 1]
    with suppress(OSError, ValueError):
        quota, period = map(int, CPU_LIMIT.read_text("ascii").split())
        limits.append(ceil(quota / period))
    with suppress(OSError, ValueError):
        limits.append(max(1, int(MEMORY_LIMIT.read_text("ascii")) // MEMORY_PER_CORE))
    return min(limits)


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], most: int | None = None
) -> Iterator[Result]:
    """As `map`, for work that releases the GIL. It runs only a little ahead, to bound memory."""
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2 or (threads := min(cores := usable_cores(), most or cores)) == 1:
        yield from map(work, chain(first, items))
        return
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in chain(first, items):
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
