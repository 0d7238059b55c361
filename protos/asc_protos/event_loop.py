"""The one thread, with its event loop, in which a process's clients and daemons use gRPC.

grpcio's blocking API would need three threads for each stream, and their turns at the GIL cost more
than the calls themselves. Ctrl-C never interrupts this thread, so it cannot leave gRPC stuck.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from functools import cache
from threading import Lock, Thread
from typing import Any, TypeVar

import grpc

try:  # a daemon's install has it, but the SDK's need not
    from uvloop import new_event_loop
except ImportError:
    from asyncio import new_event_loop  # type: ignore[assignment]

Outcome = TypeVar("Outcome")

_starting = Lock()


class Doorbell:
    """Runs callbacks on a loop, from any thread. Many share one signal, which is a system call."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop, self._callbacks, self._has_rung = loop, deque[Callable[[], object]](), False

    def ring(self, callback: Callable[[], object]) -> None:
        """Raises RuntimeError if the loop is closed."""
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


def start_on_loop(coroutine: Coroutine[Any, Any, Outcome]) -> Future[Outcome]:
    return asyncio.run_coroutine_threadsafe(coroutine, doorbell().loop)


def on_loop(coroutine: Coroutine[Any, Any, Outcome]) -> Outcome:
    """Runs it from another thread, and waits for it."""
    return start_on_loop(coroutine).result()


def doorbell() -> Doorbell:
    """The loop's doorbell. The first call starts the loop, which then runs for good."""
    with _starting:
        return _start()


@cache
def _start() -> Doorbell:
    loop = new_event_loop()
    # This keeps gRPC's poller alive. Otherwise the garbage collector would stop it, in any thread.
    loop.call_soon(grpc.aio.init_grpc_aio)
    Thread(target=loop.run_forever, name="asc-grpc", daemon=True).start()
    return Doorbell(loop)
