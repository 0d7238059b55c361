"""Gets one message answered by one shard, retrying and hedging over its replicas.

A shard call never waits and never reads a clock. Its owner polls it with the time, whenever one of
its RPCs ends and at `next_check` at the latest.
"""

from collections.abc import Callable, Sequence
from typing import Any, cast

import grpc
from grpc import StatusCode

from asc_client.remote.replicas import Replica, ReplicaSet
from asc_client.transport import Call
from asc_contract.errors import (
    AscError,
    AuthenticationError,
    OverloadedError,
    ShardUnavailableError,
    TopologyError,
)
from asc_contract.limits import MAX_REQUEST_BYTES
from asc_protos import QUERY_INDEX_KEY
from asc_protos.v1 import search_pb2 as pb

Message = pb.SearchRequest | pb.SearchBatchRequest | pb.GetRequest
METHODS = {pb.SearchRequest: "Search", pb.SearchBatchRequest: "SearchBatch", pb.GetRequest: "Get"}
Wake = Callable[[], object]
Failure = tuple[Replica, grpc.RpcError]

# However long RPCs usually take, a replica is probed once one has taken this long.
PROBE_AFTER_SECONDS = 0.2
CHECK_INTERVAL = 0.025
# gRPC ends an RPC at its deadline, unless Ctrl-C has wedged its polling thread. Then we end it.
OVERDUE_SECONDS = 1.0

# With these codes, no other replica would do better.
REQUEST_FAULTS = (StatusCode.INVALID_ARGUMENT, StatusCode.DEADLINE_EXCEEDED)
# With these, the replica has gone or changed. It stays out of use until a probe succeeds.
REPLICA_FAULTS = (
    StatusCode.UNAVAILABLE,
    StatusCode.FAILED_PRECONDITION,
    StatusCode.UNAUTHENTICATED,
)


class _OverdueError(grpc.RpcError):
    def code(self) -> StatusCode:
        return StatusCode.DEADLINE_EXCEEDED

    def details(self) -> str:
        return ""


class Rpc:
    """The message on its way to one replica."""

    def __init__(
        self, replica: Replica, message: Message, now: float, deadline: float, wake: Wake
    ) -> None:
        send = getattr(replica.stub, METHODS[type(message)])
        self.replica, self.start = replica, now
        self.future = send.future(message, deadline - now, replica.metadata)
        rpcs, key = replica.rpcs, object()
        rpcs.add(key)

        def ended(_: object) -> None:  # referring to `self` here would make a reference cycle
            rpcs.discard(key)
            wake()

        self.future.add_done_callback(ended)


class ShardCall:
    """It ends with a `response` or a `failure`, or with neither if no replica is known."""

    def __init__(self, shard: ReplicaSet, message: Message, deadline: float, wake: Wake) -> None:
        self.response: Any = None
        self.failure: Failure | None = None
        self.next_check = 0.0
        self._shard, self._message, self._deadline, self._wake = shard, message, deadline, wake
        self._generation = message.options.generation_id
        self._delay = shard.single_delay if type(message) is pb.SearchRequest else shard.batch_delay
        self._rpcs: list[Rpc] = []
        self._tried: dict[Replica, int] = {}  # with each one's `times_up` when it was tried
        self._rpcs_sent = 0
        shard.earn()

    def poll(self, now: float, is_optional: bool) -> bool:
        """Whether the call is over. An optional one does not wait for a shard that is lost."""
        for rpc in [each for each in self._rpcs if each.future.done()]:
            self._rpcs.remove(rpc)
            if self._is_final(rpc, now):
                self.cancel()
                return True
        if self._rpcs and now < self.next_check:
            return False
        if now > self._deadline + OVERDUE_SECONDS and self._rpcs:
            self.failure = self._rpcs[0].replica, _OverdueError()
            self.cancel()
            return True
        if is_optional and self._shard.is_lost(now):
            self.cancel()
            return True
        self.next_check = now + CHECK_INTERVAL
        if not self._rpcs:
            return not self._try_next_replica(now)
        self._consider_hedging(now)
        return False

    def cancel(self) -> None:
        for rpc in self._rpcs:
            rpc.future.cancel()
        self._rpcs.clear()

    @property
    def _was_shed(self) -> bool:
        return self.failure is not None and self.failure[1].code() == StatusCode.RESOURCE_EXHAUSTED

    def _is_final(self, rpc: Rpc, now: float) -> bool:
        """Records how an RPC ended, and says whether that ends the call."""
        code = rpc.future.code()
        if code == StatusCode.OK:
            self.response = rpc.future.result()
            self._delay.note(now - rpc.start)
            rpc.replica.mark_up()
            for other in self._rpcs:
                if other.start < rpc.start:
                    other.replica.mark_slow(now)
            return True
        if code in REPLICA_FAULTS:
            rpc.replica.mark_down(code.name, now)
        # Report "overloaded" rather than "unavailable" if both happened: the caller can act on it.
        if not (code in REPLICA_FAULTS and self._was_shed):
            self.failure = rpc.replica, rpc.future
        return code in REQUEST_FAULTS or _is_too_large(code, self._message)

    def _try_next_replica(self, now: float) -> bool:
        """Sends to another replica, or waits for one to come back. False if it can do neither."""
        shard, code = self._shard, self.failure[1].code() if self.failure else None
        # Without the limit, a query that crashes daemons would crash each again as it restarts.
        if code and (now >= self._deadline or self._rpcs_sent > 2 * len(shard.replicas)):
            return False
        if replica := shard.pick(self._generation, self._tried, now, only_up=self._was_shed):
            if self._was_shed and not shard.spend():
                return False
            self._send(replica, now)
            return True
        return code == StatusCode.UNAVAILABLE and shard.is_in_grace(now)

    def _consider_hedging(self, now: float) -> None:
        for rpc in self._rpcs:
            rpc.replica.probe(now)
        # Leaving a replica that is down adds no load, so it needs no budget.
        is_stranded = not any(rpc.replica.is_up for rpc in self._rpcs)
        is_slow = len(self._rpcs) == 1 and now - self._rpcs[0].start >= self._delay.seconds
        if (is_stranded or is_slow) and now < self._deadline:
            busy = {rpc.replica: rpc.replica.times_up for rpc in self._rpcs}
            replica = self._shard.pick(self._generation, self._tried | busy, now, only_up=True)
            if replica and (is_stranded or self._shard.spend()):
                self._send(replica, now)

    def _send(self, replica: Replica, now: float) -> None:
        self._tried[replica] = replica.times_up
        self._rpcs_sent += 1
        self._rpcs.append(Rpc(replica, self._message, now, self._deadline, self._wake))
        self.next_check = now + min(self._delay.seconds, PROBE_AFTER_SECONDS)


def error_of(
    call: Call, message: Message, positions: Sequence[int], failure: Failure | None
) -> AscError:
    """The SDK's error for a message that failed. `positions` are those of its queries."""
    shard = f"shard {message.options.shard}"
    if failure is None:
        return ShardUnavailableError(f"no daemon serves {shard}")
    replica, error = failure
    name, code, details = f"{shard} at {replica.endpoint}", error.code(), error.details()
    if _is_too_large(code, message):
        return call.invalid(_oversized_query(message, positions), details)
    match code:
        case StatusCode.INVALID_ARGUMENT:
            metadata = cast(Sequence[tuple[str, str]], error.trailing_metadata())
            index = dict(metadata).get(QUERY_INDEX_KEY)  # absent if no single query is at fault
            return call.invalid(positions[int(index)] if index else None, details)
        case StatusCode.DEADLINE_EXCEEDED:
            return call.expired(name)
        case StatusCode.RESOURCE_EXHAUSTED:
            return OverloadedError(f"{name} is overloaded: {details}")
        case StatusCode.UNAUTHENTICATED:
            return AuthenticationError(f"{name} refused this client: {details}")
        case StatusCode.FAILED_PRECONDITION:
            return TopologyError(f"{name} has changed; connect again: {details}")
    return ShardUnavailableError(f"{name} failed with {code.name}: {details}")


def _is_too_large(code: StatusCode, message: Message) -> bool:
    """gRPC uses the same code for an oversized message as daemons do for a full queue."""
    return code == StatusCode.RESOURCE_EXHAUSTED and message.ByteSize() > MAX_REQUEST_BYTES


def _oversized_query(message: Message, positions: Sequence[int]) -> int | None:
    """The position of the message's largest query, unless its options are larger still."""
    if isinstance(message, pb.GetRequest):
        return None
    queries = [message.query] if isinstance(message, pb.SearchRequest) else message.queries
    size, position = max(zip((query.ByteSize() for query in queries), positions, strict=True))
    return position if size > message.options.ByteSize() else None
