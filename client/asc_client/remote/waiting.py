"""How a thread or a task sleeps until there is news of its RPCs."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from contextlib import suppress
from itertools import repeat
from queue import Empty, SimpleQueue
from typing import Any

from asc_client.transport import Call
from asc_protos.event_loop import Doorbell, Outcome, doorbell, on_loop


class Waiter(ABC):
    """Waking costs more than reading a response, so a caller can sleep through some of them."""

    _ignored = repeat(True, 0)

    def ignore(self, successes: int) -> None:
        """Sleeps through this many, but only during the first wait."""
        self._ignored = repeat(True, successes)  # threads can take from this without a lock

    def notify(self, is_success: bool) -> None:
        if not (is_success and next(self._ignored, False)):
            self._wake()

    @abstractmethod
    async def wait(self, seconds: float) -> None:
        """Returns at once if there has been news since the last wait."""

    @abstractmethod
    def _wake(self) -> None: ...


class ThreadWaiter(Waiter):
    def __init__(self) -> None:
        self._news: SimpleQueue[None] = SimpleQueue()

    async def wait(self, seconds: float) -> None:
        try:  # noqa: SIM105 (`suppress` would cost more than the rest of this)
            self._news.get(True, seconds)
        except Empty:
            pass
        self._ignored = Waiter._ignored

    def _wake(self) -> None:
        self._news.put(None)


class TaskWaiter(Waiter):
    def __init__(self, doorbell: Doorbell) -> None:
        self._doorbell, self._news = doorbell, doorbell.loop.create_future()

    async def wait(self, seconds: float) -> None:
        loop = self._doorbell.loop
        if not seconds:
            await asyncio.sleep(0)
        else:
            timer = loop.call_later(seconds, self._resume)
            try:
                await self._news
            finally:
                timer.cancel()
            self._news = loop.create_future()
        self._ignored = Waiter._ignored

    def _resume(self) -> None:
        if not self._news.done():
            self._news.set_result(None)

    def _wake(self) -> None:
        with suppress(RuntimeError):  # an RPC can outlive the caller's loop
            self._doorbell.ring(self._resume)


async def run_on_loop(call: Call, coroutine: Coroutine[Any, Any, Outcome]) -> Outcome:
    """Runs it on gRPC's loop. It is cancelled if the caller is, or is interrupted by Ctrl-C."""
    if call.is_async:
        if (loop := doorbell().loop) is asyncio.get_running_loop():
            return await coroutine
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, loop))
    tasks: list[asyncio.Task[Any] | None] = []

    async def noting_its_task() -> Outcome:
        tasks.append(asyncio.current_task())
        return await coroutine

    try:
        return on_loop(noting_its_task())
    except KeyboardInterrupt:
        doorbell().ring(lambda: [task.cancel() for task in tasks if task])
        raise
