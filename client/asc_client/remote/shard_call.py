"""Gets one message answered by one shard, retrying and hedging over its replicas.

A shard call never waits and never reads a clock. Its owner polls it with the time, whenever one of
its RPCs ends and at `next_check` at the latest.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
from grpc import StatusCode

from asc_client.remote.replicas import Replica, ReplicaSet
from asc_client.remote.stream import OK, Kind, Rpc
from asc_client.transport import Call
from asc_contract.errors import (
    AscError,
    AuthenticationError,
    OverloadedError,
    ShardUnavailableError,
    TopologyError,
)

# However long RPCs usually take, a replica is probed once one has taken this long.
PROBE_AFTER_SECONDS = 0.2
CHECK_INTERVAL = 0.025

# With these codes, no other replica would do better.
REQUEST_FAULTS = (StatusCode.INVALID_ARGUMENT, StatusCode.DEADLINE_EXCEEDED)
# With these, the replica has gone or changed. It stays out of use until a probe succeeds.
REPLICA_FAULTS = (
    StatusCode.UNAVAILABLE,
    StatusCode.FAILED_PRECONDITION,
    StatusCode.UNAUTHENTICATED,
)


class Failure(NamedTuple):
    replica: Replica
    code: StatusCode
    details: str = ""
    query_index: int | None = None  # within the message


class ShardCall(msgspec.Struct, eq=False, gc=False):
    """It ends with a `response` or a `failure`, or with neither if no replica is known.

    It is a Struct only because one of those is several times as quick to make.
    """

    shard: ReplicaSet
    generation: str
    kind: Kind
    request: bytes
    positions: Sequence[int]  # of its queries among the call's, to name one that is refused
    response: Any = None
    failure: Failure | None = None
    next_check: float = 0.0
    _deadline: float = 0.0
    _on_rpc_end: Callable[[bool], object] = bool  # until it starts
    _rpcs: dict[Rpc, Replica] = {}
    _tried: dict[Replica, int] = {}  # with each one's `times_up` when it was tried
    _rpcs_sent: int = 0
    _was_shed: bool = False

    def start(self, now: float, deadline: float, on_rpc_end: Callable[[bool], object]) -> bool:
        """Sends it to a replica that is up, if there is one. If not, poll it at once."""
        self._deadline, self._on_rpc_end, shard = deadline, on_rpc_end, self.shard
        shard.earn()
        if replica := shard.pick(self.generation, self._tried, now, True):
            self._send(replica, now)
        return replica is not None

    def poll(self, now: float, is_optional: bool) -> bool:
        """Whether the call is over. An optional one does not wait for a shard that is lost."""
        if (is_over := self._advance(now, is_optional)) and self._rpcs:
            self.cancel()
        return is_over

    def cancel(self) -> None:
        while self._rpcs:
            rpc, replica = self._rpcs.popitem()
            replica.link.cancel(rpc)

    def _advance(self, now: float, is_optional: bool) -> bool:
        rpcs = self._rpcs
        for rpc in tuple(rpcs):
            if rpc.code and self._is_final(rpc, rpc.code, rpcs.pop(rpc), now):
                return True
        if rpcs and now >= self._deadline:
            self.failure = Failure(next(iter(rpcs.values())), StatusCode.DEADLINE_EXCEEDED)
            return True
        if rpcs and now < self.next_check:
            return False
        if is_optional and self.shard.is_lost(now):
            return True
        self.next_check = min(now + CHECK_INTERVAL, self._deadline)
        if not rpcs:
            return not self._try_next_replica(now)
        self._consider_hedging(now)
        return False

    def _is_final(self, rpc: Rpc, code: StatusCode, replica: Replica, now: float) -> bool:
        """Records how an RPC ended, and says whether that ends the call."""
        if code is OK:
            self.response = rpc.response
            self.shard.delays[self.kind].note(rpc.end - rpc.start)
            if not replica.is_up:
                replica.mark_up()
            for other, loser in self._rpcs.items():
                if other.start < rpc.start:
                    loser.mark_slow(now)
            return True
        if code in REPLICA_FAULTS:
            replica.mark_down(code.name, now)
        # Report "overloaded" rather than "unavailable" if both happened: the caller can act on it.
        if not (code in REPLICA_FAULTS and self._was_shed):
            self.failure = Failure(replica, code, rpc.details, rpc.query_index)
            self._was_shed = code is StatusCode.RESOURCE_EXHAUSTED
        return code in REQUEST_FAULTS

    def _try_next_replica(self, now: float) -> bool:
        """Sends to another replica, or waits for one to come back. False if it can do neither."""
        shard, code = self.shard, self.failure.code if self.failure else None
        # Without the limit, a query that crashes daemons would crash each again as it restarts.
        if code and (now >= self._deadline or self._rpcs_sent > 2 * len(shard.replicas)):
            return False
        if replica := shard.pick(self.generation, self._tried, now, only_up=self._was_shed):
            if self._was_shed and not shard.spend():
                return False
            self._send(replica, now)
            return True
        return code == StatusCode.UNAVAILABLE and shard.is_in_grace(now)

    def _consider_hedging(self, now: float) -> None:
        asked = self._rpcs.values()
        for each in asked:
            each.probe(now)
        # Leaving a replica that is down adds no load, so it needs no budget.
        is_stranded = not any(each.is_up for each in asked)
        is_slow = (
            len(asked) == 1
            and now - next(iter(self._rpcs)).start >= self.shard.delays[self.kind].seconds
        )
        if is_stranded or is_slow:
            busy = {each: each.times_up for each in asked}
            replica = self.shard.pick(self.generation, self._tried | busy, now, only_up=True)
            if replica and (is_stranded or self.shard.spend()):
                self._send(replica, now)

    def _send(self, replica: Replica, now: float) -> None:
        self._tried[replica] = replica.times_up
        self._rpcs_sent += 1
        rpc = Rpc(self.kind, self.request, now, self._deadline, self._on_rpc_end)
        self._rpcs[rpc] = replica
        replica.link.send(rpc)
        delay = self.shard.delays[self.kind].seconds
        self.next_check = min(now + delay, now + PROBE_AFTER_SECONDS, self._deadline)


def error_of(call: Call, shard_call: ShardCall) -> AscError:
    """The SDK's error for a shard call that got no response."""
    shard, positions = shard_call.shard.shard, shard_call.positions
    if shard_call.failure is None:
        return ShardUnavailableError(f"no daemon serves shard {shard}")
    replica, code, details, index = shard_call.failure
    name = f"shard {shard} at {replica.endpoint}"
    match code:
        case StatusCode.INVALID_ARGUMENT:
            return call.invalid(None if index is None else positions[index], details)
        case StatusCode.DEADLINE_EXCEEDED:
            return call.expired(name)
        case StatusCode.RESOURCE_EXHAUSTED:
            return OverloadedError(f"{name} is overloaded: {details}")
        case StatusCode.UNAUTHENTICATED:
            return AuthenticationError(f"{name} refused this client: {details}")
        case StatusCode.FAILED_PRECONDITION:
            return TopologyError(f"{name} has changed; connect again: {details}")
        case StatusCode.UNIMPLEMENTED:
            return ShardUnavailableError(f"{name} is older than this client; upgrade daemons first")
    return ShardUnavailableError(f"{name} failed with {code.name}: {details}")
