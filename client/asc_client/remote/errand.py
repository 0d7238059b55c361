"""One message to one shard, carried through failed and slow replicas until one of them answers.

An errand never waits. Its owner polls it when woken, and at `next_check` at the latest.
"""

from collections.abc import Callable
from time import monotonic
from typing import Any

import grpc
from grpc import StatusCode

from asc_client.remote.replica import Replica
from asc_client.remote.replica_set import ReplicaSet
from asc_contract.limits import MAX_REQUEST_BYTES
from asc_protos.v1 import search_pb2 as pb

Message = pb.SearchRequest | pb.SearchBatchRequest | pb.GetRequest
METHODS = {pb.SearchRequest: "Search", pb.SearchBatchRequest: "SearchBatch", pb.GetRequest: "Get"}
Wake = Callable[[], object]

# However long calls usually take, a replica is probed once one has taken this long.
SUSPICION_SECONDS = 0.2
CHECK_INTERVAL = 0.025

# No other replica would do better.
REQUEST_FAULTS = (StatusCode.INVALID_ARGUMENT, StatusCode.DEADLINE_EXCEEDED)
# The replica is gone, or is not who it was, until a probe says otherwise.
REPLICA_FAULTS = (
    StatusCode.UNAVAILABLE,
    StatusCode.FAILED_PRECONDITION,
    StatusCode.UNAUTHENTICATED,
)


class Attempt:
    def __init__(self, replica: Replica, message: Message, timeout: float, wake: Wake) -> None:
        send = getattr(replica.stub, METHODS[type(message)])
        self.replica, self.start = replica, monotonic()
        self.call = send.future(message, timeout, replica.metadata)
        calls, key = replica.calls, object()
        calls.add(key)

        def ended(_: object) -> None:  # it holds no attempt, or only a collection would free them
            calls.discard(key)
            wake()

        self.call.add_done_callback(ended)


class Errand:
    """Once `poll` is true there is a `response`, or else a `failure` unless no replica is known."""

    def __init__(self, shard: ReplicaSet, message: Message, timeout: float, wake: Wake) -> None:
        self.response: Any = None
        self.failure: tuple[Replica, grpc.RpcError] | None = None
        self.next_check = 0.0
        self.shard, self.message, self._wake = shard, message, wake
        self._generation = message.options.generation_id
        self._deadline = monotonic() + timeout
        self._delay = shard.single_delay if type(message) is pb.SearchRequest else shard.batch_delay
        self._attempts: list[Attempt] = []
        self._tried: dict[Replica, int] = {}
        self._launches = 0
        shard.earn()

    def poll(self, now: float, is_optional: bool) -> bool:
        """Whether it is over. An optional errand does not wait for a shard that is lost."""
        for attempt in [each for each in self._attempts if each.call.done()]:
            self._attempts.remove(attempt)
            if self._settles(attempt, now):
                self.cancel()
                return True
        if self._attempts and now < self.next_check:
            return False
        if is_optional and self.shard.is_lost(now):
            self.cancel()
            return True
        self.next_check = now + CHECK_INTERVAL
        if not self._attempts:
            return not self._move_on(now)
        self._consider_hedging(now)
        return False

    def cancel(self) -> None:
        for attempt in self._attempts:
            attempt.call.cancel()
        self._attempts.clear()

    @property
    def _was_shed(self) -> bool:
        return self.failure is not None and self.failure[1].code() == StatusCode.RESOURCE_EXHAUSTED

    def _settles(self, attempt: Attempt, now: float) -> bool:
        code = attempt.call.code()
        if code == StatusCode.OK:
            self.response = attempt.call.result()
            self._delay.note(now - attempt.start)
            attempt.replica.mark_up()
            for other in self._attempts:
                if other.start < attempt.start:
                    other.replica.mark_slow()
            return True
        if code in REPLICA_FAULTS:
            attempt.replica.mark_down(code.name)
        # That a living replica is full says more than that another is dead.
        if not (code in REPLICA_FAULTS and self._was_shed):
            self.failure = attempt.replica, attempt.call
        return code in REQUEST_FAULTS or is_too_large(code, self.message)

    def _move_on(self, now: float) -> bool:
        """Tries another replica, or waits for one. False if there is no hope of either."""
        code = self.failure[1].code() if self.failure else None
        # The limit stops a query that brings daemons down from chasing their restarts.
        if code and (now >= self._deadline or self._launches > 2 * len(self.shard.replicas)):
            return False
        if replica := self.shard.pick(self._generation, self._tried, now, only_up=self._was_shed):
            if self._was_shed and not self.shard.spend():
                return False
            self._launch(replica, now)
            return True
        return code == StatusCode.UNAVAILABLE and self.shard.is_in_grace(now)

    def _consider_hedging(self, now: float) -> None:
        for attempt in self._attempts:
            attempt.replica.probe()
        # Leaving a replica that is down adds no load, so it needs no budget.
        is_stranded = not any(attempt.replica.is_up for attempt in self._attempts)
        is_slow = len(self._attempts) == 1 and now - self._attempts[0].start >= self._delay.seconds
        if (is_stranded or is_slow) and now < self._deadline:
            busy = {attempt.replica: attempt.replica.lives for attempt in self._attempts}
            replica = self.shard.pick(self._generation, self._tried | busy, now, only_up=True)
            if replica and (is_stranded or self.shard.spend()):
                self._launch(replica, now)

    def _launch(self, replica: Replica, now: float) -> None:
        self._tried[replica] = replica.lives
        self._launches += 1
        self._attempts.append(Attempt(replica, self.message, self._deadline - now, self._wake))
        self.next_check = monotonic() + min(self._delay.seconds, SUSPICION_SECONDS)


def is_too_large(code: StatusCode, message: Message) -> bool:
    """gRPC has one code for that and for a full queue."""
    return code == StatusCode.RESOURCE_EXHAUSTED and message.ByteSize() > MAX_REQUEST_BYTES
