"""The one thread, with its event loop, in which a process's clients and daemons use gRPC.

grpcio's blocking API would need three threads for each stream, and their turns at the GIL cost more
than the calls themselves. Ctrl-C never interrupts this thread, so it cannot leave gRPC stuck.
"""

import asyncio
import atexit
import sys
from collections import deque
from collections.abc import Callable, Coroutine
from contextvars import Context
from functools import cache
from queue import SimpleQueue
from threading import Event, Lock, Thread
from typing import Any, TypeVar

import grpc

try:  # a daemon's install has it, but the SDK's need not
    from uvloop import new_event_loop
except ImportError:
    from asyncio import new_event_loop  # type: ignore[assignment]

Outcome = TypeVar("Outcome")
OnEnd = Callable[[asyncio.Task[Any]], object]

# The longest that an exit waits for the loop. A loop that is busy for this long is running Python
# code, where Python's own shutdown stops it safely.
HALTING_SECONDS = 1.0

_starting, _halted = Lock(), Event()
_tasks: set[asyncio.Task[Any]] = set()  # the loop itself refers to its tasks only weakly


class Doorbell:
    """Runs callbacks on a loop, from any thread. Many share one signal, which is a system call."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop, self._callbacks, self._has_rung = loop, deque[Callable[[], object]](), False

    def is_on_loop(self) -> bool:
        return asyncio._get_running_loop() is self.loop

    def ring(self, callback: Callable[[], object]) -> None:
        """Raises RuntimeError if the loop is closed."""
        if self.is_on_loop():  # as in a gateway
            callback()
            return
        self._callbacks.append(callback)
        if not self._has_rung:
            try:
                self._has_rung = True
                self.loop.call_soon_threadsafe(self._answer)
            except BaseException:  # after Ctrl-C too, the next caller must signal
                self._has_rung = False
                raise

    def _answer(self) -> None:
        self._has_rung = False
        while self._callbacks:
            self._callbacks.popleft()()


def start_on_loop(coroutine: Coroutine[Any, Any, object], on_end: OnEnd | None = None) -> None:
    """Starts it from any thread. `on_end` gets its task, on the loop."""

    def start() -> None:
        # In its caller's context, a long task would keep that caller's variables alive.
        _tasks.add(task := asyncio.create_task(coroutine, context=Context()))
        task.add_done_callback(_tasks.discard)
        if on_end:
            task.add_done_callback(on_end)

    doorbell().ring(start)


def on_loop(coroutine: Coroutine[Any, Any, Outcome]) -> Outcome:
    """Runs it from another thread, and waits for it.

    A concurrent Future would not do: Ctrl-C can leave its lock held, and the loop waiting for that.
    """
    if has_halted():
        coroutine.close()
        raise RuntimeError("Python is shutting down, so no daemon can be called any more")
    ended: SimpleQueue[asyncio.Task[Outcome]] = SimpleQueue()
    start_on_loop(coroutine, ended.put)
    return ended.get().result()


def doorbell() -> Doorbell:
    """The loop's doorbell. The first call starts the loop, which then runs until the exit."""
    with _starting:
        return _start()


def has_halted() -> bool:
    """Whether Python is shutting down, so that waiting for the loop would never end."""
    return _halted.is_set() or sys.is_finalizing()


class _HaltAtExit:
    """Halts the loop when it is deleted. uvloop crashes if it wakes after Python has shut down."""

    def __init__(self, thread: Thread, bell: Doorbell) -> None:
        self._thread, self._bell = thread, bell

    def __del__(self) -> None:
        if self._thread.is_alive():  # a forked child has no such thread
            self._bell.ring(_halt)
            _halted.wait(HALTING_SECONDS)


def _halt() -> None:
    _halted.set()
    Event().wait()  # for good, so that uvloop never polls again


@cache
def _start() -> Doorbell:
    started: SimpleQueue[Doorbell] = SimpleQueue()

    def run() -> None:
        started.put(Doorbell(loop := new_event_loop()))
        loop.run_forever()

    (thread := Thread(target=run, name="asc-grpc", daemon=True)).start()
    # This keeps gRPC's poller alive. Otherwise the garbage collector would stop it, in any thread.
    (bell := started.get()).ring(grpc.aio.init_grpc_aio)
    # Other exit handlers may use clients, and so may their objects' destructors. atexit deletes
    # its arguments after all handlers have run, and one that is registered during the exit is last.
    atexit.register(atexit.register, id, _HaltAtExit(thread, bell))
    return bell
