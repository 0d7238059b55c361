"""Sends one round of messages to the shards, and hands on their responses as they come."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from time import monotonic
from typing import Any

import msgspec

from asc_client.remote.replicas import ReplicaSet
from asc_client.remote.shard_call import Failure, ShardCall
from asc_client.remote.stream import Message
from asc_client.remote.waiting import Waiter
from asc_client.transport import Call
from asc_contract.errors import InvalidQueryError
from asc_contract.limits import MAX_REQUEST_BYTES
from asc_protos.v1 import search_pb2 as pb

# A batch's messages in flight to one daemon: one being searched, one waiting, one on its way back.
PIPELINE = 3
LARGEST_MESSAGE = MAX_REQUEST_BYTES - 64  # which leaves room for its call's id and timeout


class Outgoing(msgspec.Struct):
    shard: ReplicaSet
    message: Message
    positions: Sequence[int]  # of its queries among the call's, to name one that is refused
    on_response: Callable[[Any], object]


class Round:
    """`on_failure` is called for a message that got no response, and raises to end the round."""

    def __init__(
        self, call: Call, waiter: Waiter, on_failure: Callable[[Outgoing, Failure | None], None]
    ) -> None:
        self._call, self._waiter, self._on_failure = call, waiter, on_failure
        self._in_flight: dict[ShardCall, Outgoing] = {}
        self._ended: deque[tuple[ShardCall, Outgoing]] = deque()

    async def send_all(self, messages: Sequence[Outgoing]) -> None:
        """For one message to each shard. The caller sleeps until all are answered, or one fails."""
        self._waiter.ignore(len(messages) - 1)
        try:
            for outgoing in messages:
                self._send(outgoing)
            while True:
                while self._ended:
                    self._hand_on()
                if not self._in_flight:
                    return
                await self._waiter.wait(self._time_to_next_check())
                self._poll()
        finally:
            self._cancel()

    async def pipeline(self, unsent: dict[ReplicaSet, Iterator[Outgoing]]) -> None:
        """For any number of messages, which are made only as they are about to be sent."""
        most_ended = PIPELINE * len(unsent)
        try:
            while True:
                # Every daemon gets its next message before any time is spent on reading responses.
                while len(self._ended) <= most_ended and self._feed(unsent):
                    pass
                if self._ended:
                    self._hand_on()
                    await self._waiter.wait(0)  # an event loop can do its other work
                elif self._in_flight:
                    await self._waiter.wait(self._time_to_next_check())
                else:
                    return
                self._poll()
        finally:
            self._cancel()

    def _feed(self, unsent: dict[ReplicaSet, Iterator[Outgoing]]) -> bool:
        """Takes a message for each shard that has room, and says whether there were any."""
        busy, has_taken = {each.shard for each in self._in_flight.values()}, False
        for shard, messages in unsent.items():
            # The client's other calls share the pipeline, but each may always have one message out.
            has_room = shard not in busy or shard.rpcs() < PIPELINE * shard.replicas_up()
            if has_room and (outgoing := next(messages, None)):
                self._send(outgoing)
                has_taken = True
        return has_taken

    def _send(self, outgoing: Outgoing) -> None:
        call, now = self._call, monotonic()
        if (size := outgoing.message.ByteSize()) > LARGEST_MESSAGE:
            raise _too_large(call, outgoing, size)
        if now < (deadline := call.deadline or now + call.timeout):
            shard_call = ShardCall(
                outgoing.shard, outgoing.message, size, deadline, self._waiter.notify
            )
            self._in_flight[shard_call] = outgoing
            if not shard_call.poll(now, call.allow_partial):
                return
            self._ended.append((shard_call, self._in_flight.pop(shard_call)))
        elif not call.allow_partial:
            raise call.expired(f"shard {outgoing.shard.shard}")
        self._waiter.notify(False)  # no RPC will end for this message

    def _poll(self) -> None:
        now, is_optional = monotonic(), self._call.allow_partial
        for shard_call in tuple(self._in_flight):
            if shard_call.poll(now, is_optional):
                self._ended.append((shard_call, self._in_flight.pop(shard_call)))

    def _hand_on(self) -> None:
        shard_call, outgoing = self._ended.popleft()
        if shard_call.response is None:
            self._on_failure(outgoing, shard_call.failure)
        else:
            outgoing.on_response(shard_call.response)

    def _time_to_next_check(self) -> float:
        return max(0.0, min([each.next_check for each in self._in_flight]) - monotonic())

    def _cancel(self) -> None:
        for shard_call in self._in_flight:
            shard_call.cancel()


def _too_large(call: Call, outgoing: Outgoing, size: int) -> InvalidQueryError:
    """It blames the message's largest query, unless the options are larger still."""
    message, blamed = outgoing.message, None
    if not isinstance(message, pb.GetRequest):
        queries = [message.query] if isinstance(message, pb.SearchRequest) else message.queries
        most, position = max(zip(map(pb.Query.ByteSize, queries), outgoing.positions, strict=True))
        blamed = position if most > message.options.ByteSize() else None
    cause = (
        f"the request is larger than maximum size: {size} bytes; the limit is {MAX_REQUEST_BYTES}"
    )
    return call.invalid(blamed, cause)
