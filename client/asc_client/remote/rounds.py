"""Sends one round of shard calls, and waits for them to end."""

from collections import deque
from collections.abc import Callable, Iterator
from operator import attrgetter
from time import monotonic

import msgspec

from asc_client.remote.replicas import ReplicaSet
from asc_client.remote.shard_call import ShardCall
from asc_client.remote.waiting import Waiter
from asc_client.transport import Call

# A batch's shard calls in flight to one daemon: one running, one waiting, one on its way back.
PIPELINE = 3


class Round(msgspec.Struct, gc=False):
    call: Call
    waiter: Waiter
    on_failure: Callable[[ShardCall], None]  # for one with no response; it raises to end the round
    _in_flight: list[ShardCall] = []

    async def send_all(self, shard_calls: list[ShardCall]) -> None:
        """For one call to each shard. The caller sleeps until all are answered, or one fails."""
        if len(shard_calls) > 1:
            self.waiter.ignore(len(shard_calls) - 1)
        for each in shard_calls:
            self._send(each)
        while self._in_flight:
            await self.waiter.wait(self._time_to_next_check())
            self._poll()

    async def pipeline(
        self,
        unsent: dict[ReplicaSet, Iterator[ShardCall]],
        on_response: Callable[[ShardCall], None],
    ) -> None:
        """For any number of shard calls, which are made only as they are about to be sent."""
        answered: deque[ShardCall] = deque()
        while True:
            # Every daemon gets its next request before any time is spent on reading responses.
            while len(answered) <= PIPELINE * len(unsent) and self._feed(unsent):
                pass
            if answered:
                on_response(answered.popleft())
                await self.waiter.wait(0)  # an event loop can do its other work
            elif self._in_flight:
                await self.waiter.wait(self._time_to_next_check())
            else:
                return
            answered += self._poll()

    def cancel(self) -> None:
        """Drops the shard calls that an error or an interrupt has left in flight."""
        for each in self._in_flight:
            each.cancel()

    def _feed(self, unsent: dict[ReplicaSet, Iterator[ShardCall]]) -> bool:
        """Takes a shard call for each shard that has room, and says whether there were any."""
        busy, has_taken = {each.shard for each in self._in_flight}, False
        for shard, shard_calls in unsent.items():
            # The client's other calls share the pipeline, but each may always have one request out.
            has_room = shard not in busy or shard.rpcs() < PIPELINE * shard.replicas_up()
            if has_room and (shard_call := next(shard_calls, None)):
                self._send(shard_call)
                has_taken = True
        return has_taken

    def _send(self, shard_call: ShardCall) -> None:
        call, now = self.call, monotonic()
        if now < (deadline := call.deadline or now + call.timeout):
            self._in_flight.append(shard_call)
            if shard_call.start(now, deadline, self.waiter.notify):
                return
        elif not call.allow_partial:
            raise call.expired(f"shard {shard_call.shard.shard}")
        self.waiter.notify(False)  # no RPC has started, so none will end

    def _poll(self) -> list[ShardCall]:
        """Returns the shard calls that have just been answered."""
        now, is_optional, answered = monotonic(), self.call.allow_partial, []
        for each in self._in_flight[:]:
            if each.poll(now, is_optional):
                self._in_flight.remove(each)
                if each.response is None:
                    self.on_failure(each)
                else:
                    answered.append(each)
        return answered

    def _time_to_next_check(self) -> float:
        return max(0.0, min(map(_next_check, self._in_flight)) - monotonic())


_next_check = attrgetter("next_check")
