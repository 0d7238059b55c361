"""Warm a JVM up, so that what is timed is the code that a long-lived server would run."""

import logging
from collections.abc import Callable
from time import perf_counter

from usage import thread_cpu_seconds

log = logging.getLogger(__name__)

CALM_TURNS = 3  # one turn without a gain could be the machine's noise
GAIN = 1.03  # a turn must beat the best by this factor to count as faster
QUIET = 0.03  # the share of a core under which the compilers count as idle
LIMIT = 120  # seconds


def warm_up(pid: int, turn: Callable[[], float]) -> None:
    """Repeat `turn`, which returns its rate, until the rate stops rising and the compilers idle.

    The rate alone would not do, since a slow minute of the machine can hide a rise.
    """
    deadline, best, calm = perf_counter() + LIMIT, 0.0, 0
    while calm < CALM_TURNS:
        if (start := perf_counter()) > deadline:
            log.warning("the JVM was still warming up after %d seconds", LIMIT)
            return
        before = _compiler_seconds(pid)
        rate = turn()
        compiling = (_compiler_seconds(pid) - before) / (perf_counter() - start)
        calm = 0 if compiling > QUIET or 0 < best * GAIN < rate else calm + 1
        best = max(best, rate)


def _compiler_seconds(pid: int) -> float:
    return thread_cpu_seconds(pid, "CompilerThre")  # Linux cuts a thread's name to 15 bytes
