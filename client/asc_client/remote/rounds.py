"""Sends one round of messages to the shards, and hands on their responses as they come."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any, NamedTuple

from asc_client.remote.replicas import ReplicaSet
from asc_client.remote.shard_call import Failure, Message, ShardCall, Wake
from asc_client.transport import Call

# Messages in flight to one daemon: one being searched, one waiting, and one on its way back.
PIPELINE = 3


class Outgoing(NamedTuple):
    message: Message
    positions: Sequence[int]  # of its queries among the call's, to name one that is refused
    on_response: Callable[[Any], object]


class ShardQueue:
    """The messages for one shard, which are made only as they are about to be sent."""

    def __init__(self, shard: ReplicaSet, unsent: Iterator[Outgoing]) -> None:
        self.shard, self.unsent = shard, unsent
        self.in_flight: dict[ShardCall, Outgoing] = {}


class Round:
    """`on_failure` is called for a message that got no response, and raises to end the round."""

    def __init__(
        self,
        call: Call,
        queues: list[ShardQueue],
        on_failure: Callable[[Outgoing, Failure | None], None],
    ) -> None:
        self._call, self._queues, self._on_failure = call, queues, on_failure
        self._ended: deque[tuple[ShardCall, Outgoing]] = deque()

    async def run(self) -> None:
        try:
            if self._call.is_async:
                await self._run_in_loop()
            else:
                self._run_in_thread()
        finally:
            for queue in self._queues:
                for shard_call in queue.in_flight:
                    shard_call.cancel()

    def _run_in_thread(self) -> None:
        woken: SimpleQueue[None] = SimpleQueue()
        while (wait := self._step(partial(woken.put, None))) is not None:
            with suppress(Empty):
                woken.get(timeout=wait)
            while not woken.empty():
                woken.get()

    async def _run_in_loop(self) -> None:
        loop, woken = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            with suppress(RuntimeError):  # a cancelled RPC can outlive the loop
                loop.call_soon_threadsafe(woken.set)

        while (wait := self._step(wake)) is not None:
            timer = loop.call_later(wait, woken.set)
            await woken.wait()
            timer.cancel()
            woken.clear()

    def _step(self, wake: Wake) -> float | None:
        """Does what can be done now. Returns how long to wait for `wake`, or None at the end."""
        # Every daemon gets its next message before any time is spent on reading responses.
        while sum([self._advance(queue, wake) for queue in self._queues]):
            pass
        if self._ended:
            shard_call, outgoing = self._ended.popleft()
            if shard_call.response is None:
                self._on_failure(outgoing, shard_call.failure)
            else:
                outgoing.on_response(shard_call.response)
            return 0  # between two responses, an event loop can do its other work
        checks = [each.next_check for queue in self._queues for each in queue.in_flight]
        return max(0.0, min(checks) - monotonic()) if checks else None

    def _advance(self, queue: ShardQueue, wake: Wake) -> bool:
        """Collects the shard calls that have ended. True if it then took an unsent message."""
        call, shard, now = self._call, queue.shard, monotonic()
        for shard_call in list(queue.in_flight):
            if shard_call.poll(now, call.allow_partial):
                self._ended.append((shard_call, queue.in_flight.pop(shard_call)))
        # The client's other calls share the pipeline, but each may always have one message out.
        has_room = not queue.in_flight or shard.rpcs() < PIPELINE * shard.replicas_up()
        is_behind = len(self._ended) > PIPELINE * len(self._queues)
        outgoing = next(queue.unsent, None) if has_room and not is_behind else None
        if outgoing:
            if (timeout := call.time_left()) > 0:
                shard_call = ShardCall(shard, outgoing.message, monotonic() + timeout, wake)
                queue.in_flight[shard_call] = outgoing
            elif not call.allow_partial:
                raise call.expired(f"shard {shard.shard}")
        return bool(outgoing)
