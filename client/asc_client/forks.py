"""Makes a fork wait while another thread imports a module or runs a model.

A child has only the thread that forked. Any lock that another thread held stays locked in the child
for ever, and our code cannot reach the locks of the import system or of PyTorch.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition, get_ident

from asc_contract.errors import AscError

# A fork waits at most this many seconds. If it must go ahead, the child refuses that kind of work.
LONGEST_WAIT = 10.0
IMPORTING = "opening its first client"

_changed = Condition()
_under_way: list[tuple[int, str]] = []  # each thread with its activity
_forking: set[int] = set()  # threads
_interrupted: set[str] = set()  # the activities that were under way when this process was forked


@contextmanager
def postponed(activity: str, refusal: type[AscError] = AscError) -> Iterator[None]:
    """Forks wait for the block to end. Blocks may run side by side, but must not nest."""
    if activity in _interrupted:
        raise refusal(
            f"this process was forked while another thread was {activity}, and would hang if it "
            "did the same. Fork when that has ended, or use multiprocessing's 'spawn' method"
        )
    entry = get_ident(), activity
    with _changed:
        _changed.wait_for(lambda: not _forking)
        _under_way.append(entry)
    try:
        yield
    finally:
        with _changed:
            _under_way.remove(entry)
            _changed.notify_all()


def _activities_of_other_threads() -> set[str]:
    return {activity for thread, activity in _under_way if thread != get_ident()}


def _before_fork() -> None:
    with _changed:
        _forking.add(get_ident())
        _changed.wait_for(lambda: not _activities_of_other_threads(), LONGEST_WAIT)


def _after_fork_in_parent() -> None:
    with _changed:
        _forking.discard(get_ident())
        _changed.notify_all()


def _after_fork_in_child() -> None:
    global _changed
    _changed = Condition()
    _forking.clear()
    _interrupted.update(_activities_of_other_threads())
    _under_way[:] = [entry for entry in _under_way if entry[0] == get_ident()]


if hasattr(os, "register_at_fork"):  # Windows cannot fork
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=_after_fork_in_parent,
        after_in_child=_after_fork_in_child,
    )
