"""What a worker and all its descendants use while it runs one call."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from time import perf_counter
from typing import Any, NamedTuple

from processes import Worker
from usage import descendants, peak_bytes, resident_bytes, thread_cpu_seconds

SAMPLE_SECONDS = 0.05
PR_SET_CHILD_SUBREAPER = 36


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def measure(worker: Worker, counts_itself: bool, *call: Any) -> tuple[Any, Usage]:
    """Returns the call's result too, and ends the worker, which must be the only child here.

    A worker that does not count itself only feeds the process that does the work.
    """
    # A process that outlives its parent, such as a fork server, then still adds to our count.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    pid, peak, before, start = worker.process.pid, 0, _ended_cpu_seconds(), perf_counter()
    with ThreadPoolExecutor(1) as pool:
        calling = pool.submit(lambda: (worker.call(*call), perf_counter()))
        while not calling.done():
            counted = [each for each in descendants(os.getpid()) if counts_itself or each != pid]
            peak = max(peak, sum(map(resident_bytes, counted)), *map(_peak_bytes, counted))
            wait([calling], SAMPLE_SECONDS)
    result, end = calling.result()
    peak = max(peak, peak_bytes(pid) if counts_itself else 0)
    uncounted = 0.0 if counts_itself else thread_cpu_seconds(pid, "")
    if not counts_itself:
        worker.process.kill()  # so that it spends nothing more
    worker.connection.close()
    worker.process.wait()
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return result, Usage(end - start, _ended_cpu_seconds() - before - uncounted, peak)


def _ended_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _peak_bytes(pid: int) -> int:
    with suppress(OSError, ValueError):  # it has ended
        return peak_bytes(pid)
    return 0
