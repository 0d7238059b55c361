"""The daemons of one shard: what a client knows of each, which to ask, and when to ask a second."""

import logging
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from itertools import count
from math import inf
from threading import Lock
from time import monotonic

import grpc

from asc_client.remote.dialler import Dialler, Endpoint
from asc_client.remote.link import CLOSED, Link, RpcError, is_from_writer
from asc_contract.schema import Description, Topology
from asc_protos.event_loop import start_on_loop

Held = dict[str, Topology]  # the generations that one daemon holds, by id, with the latest last

log = logging.getLogger("asc_client")
log.addHandler(logging.NullHandler())

# Describe never waits behind searches, so a daemon that takes longer is frozen or cut off.
PROBE_TIMEOUT = 0.3
PROBE_INTERVAL = 0.2
# A replica that is down gets longer. If its clients all gave up and asked again, their probes alone
# could keep a daemon that had stalled once too busy to answer any of them in time.
RECOVERY_PROBE_TIMEOUT = 5.0
# After a replica loses to a hedge or answers a probe late, its load counts as SLOW_HANDICAP higher
# for SLOW_SECONDS. So it is avoided under light load, and still takes its share under heavy load.
SLOW_SECONDS = 1.0
SLOW_HANDICAP = 2

# After a shard loses its last replica, calls wait this long for one to return, as in a restart.
GRACE_SECONDS = 0.7

# Each shard call earns a tenth of an extra RPC, so hedges add at most a tenth to an overload.
EXTRA_CALLS_SHARE = 0.1
MOST_EXTRA_CALLS_SAVED = 10

FIRST_HEDGE_DELAY = 0.05
LEAST_HEDGE_DELAY = 0.005  # a shorter one would hedge on the scheduler's noise
LATENCIES_KEPT = 200
LATENCIES_PER_UPDATE = 20


class Replica:
    def __init__(
        self,
        endpoint: Endpoint,
        dialler: Dialler,
        wanted: list[str],
        on_described: Callable[["Replica", Description], None],
    ) -> None:
        self.endpoint, self.link = endpoint, Link(endpoint, dialler)
        self.is_up = self.is_writer = False
        self.fault: str | None = None  # why it is down
        self.times_up = 0  # how often it has come up, so a restart shows
        self.down_since = self.slow_until = -inf
        self.generations: Held = {}
        self.description: Description | None = None  # its latest
        self.probed_at = -inf
        self._wanted, self._on_described = wanted, on_described
        self._is_probing = False

    def load(self, now: float) -> int:
        return self.link.rpcs() + SLOW_HANDICAP * (now < self.slow_until)

    def mark_up(self) -> None:
        if not self.is_up:
            self.times_up += 1
            self.is_up, self.is_writer, self.fault = True, False, None
            log.info("%s is in use", self.endpoint)

    def mark_down(self, fault: str, now: float) -> None:
        if fault != self.fault:
            self.fault = fault
            log.warning("%s is out of use: %s", self.endpoint, fault)
        if self.is_up:
            self.down_since = now
            self.is_up = False

    def mark_slow(self, now: float) -> None:
        self.slow_until = now + SLOW_SECONDS

    async def describe(self, timeout: float) -> Description | RpcError:
        return await self.link.describe(self._wanted[:], timeout)

    async def look_up(self, number: int, timeout: float) -> Description | RpcError:
        """Asks for the generation with this number, which the daemon then loads if it can."""
        outcome = await self.link.describe(self._wanted[:], timeout, number)
        if isinstance(outcome, Description):
            self._on_described(self, outcome)
        return outcome

    async def refresh(self, timeout: float) -> None:
        """Has the daemon load the latest commit, and the generations that we wait for."""
        outcome = await self.link.describe(self._wanted[:], timeout, refresh=True)
        # Loading can take any time, and the probes notice a daemon that has frozen.
        if isinstance(outcome, Description) or outcome.code() != grpc.StatusCode.DEADLINE_EXCEEDED:
            self._note(outcome)

    def probe(self, now: float) -> None:
        """Asks in the background what the daemon serves, at most once in PROBE_INTERVAL."""
        if now >= self.probed_at + PROBE_INTERVAL and not self._is_probing:
            self.probed_at = now
            start_on_loop(self._probe())

    async def _probe(self) -> None:
        if self._is_probing:  # a busy event loop can have several of these waiting to start
            return
        self._is_probing, start = True, monotonic()
        try:
            outcome = await self.describe(PROBE_TIMEOUT if self.is_up else RECOVERY_PROBE_TIMEOUT)
        finally:
            self._is_probing = False
        if isinstance(outcome, Description) and (now := monotonic()) > start + PROBE_TIMEOUT:
            self.mark_slow(now)
        self._note(outcome)

    def _note(self, outcome: Description | RpcError) -> None:
        if isinstance(outcome, Description):
            self._on_described(self, outcome)
        elif is_from_writer(outcome):
            self.is_writer, self.is_up, self.generations = True, False, {}
        # A busy daemon is still alive.
        elif outcome.details() != CLOSED and outcome.code() != grpc.StatusCode.RESOURCE_EXHAUSTED:
            self.mark_down(outcome.code().name, monotonic())


class HedgeDelay:
    """How long an RPC may take before it is hedged: 1.5 times the recent 95th percentile."""

    def __init__(self) -> None:
        self.seconds = FIRST_HEDGE_DELAY
        self._recent: deque[float] = deque(maxlen=LATENCIES_KEPT)
        self._count = count(1)

    def note(self, latency: float) -> None:
        self._recent.append(latency)
        if next(self._count) % LATENCIES_PER_UPDATE == 0:
            ordered = sorted(self._recent.copy())
            self.seconds = max(LEAST_HEDGE_DELAY, 1.5 * ordered[len(ordered) * 19 // 20 - 1])


class ReplicaSet:
    def __init__(self, shard: int) -> None:
        self.shard = shard
        self.replicas: tuple[Replica, ...] = ()  # replaced whole, so that readers need no lock
        self.delays: dict[str, HedgeDelay] = defaultdict(HedgeDelay)  # by the kind of request
        self._turn = count()
        self._saved = float(MOST_EXTRA_CALLS_SAVED)
        self._lock = Lock()

    def pick(
        self, generation: str, tried: Mapping[Replica, int], now: float, only_up: bool
    ) -> Replica | None:
        """The least loaded replica that has not been tried since it last came up.

        A replica that seems to be down or to lack the generation is the last resort, in case what
        we know of it is out of date.
        """
        fresh = []
        for each in self.replicas:
            is_fit = not only_up or (each.is_up and generation in each.generations)
            if is_fit and tried.get(each) != each.times_up:
                fresh.append(each)
        if len(fresh) < 2:
            return fresh[0] if fresh else None
        first = next(self._turn) % len(fresh)
        return min(
            fresh[first:] + fresh[:first],
            key=lambda r: (generation not in r.generations, not r.is_up, r.load(now)),
        )

    def has_up(self, generation: str) -> bool:
        """Whether a replica that is up holds this generation."""
        return any(each.is_up and generation in each.generations for each in self.replicas)

    def rpcs(self) -> int:
        return sum(replica.link.rpcs() for replica in self.replicas)

    def replicas_up(self) -> int:
        return sum(replica.is_up for replica in self.replicas)

    def is_in_grace(self, now: float) -> bool:
        return any(now <= replica.down_since + GRACE_SECONDS for replica in self.replicas)

    def is_lost(self, now: float) -> bool:
        return not (self.replicas_up() or self.is_in_grace(now))

    def earn(self) -> None:
        if self._saved < MOST_EXTRA_CALLS_SAVED:
            with self._lock:
                self._saved = min(self._saved + EXTRA_CALLS_SHARE, MOST_EXTRA_CALLS_SAVED)

    def spend(self) -> bool:
        """Takes one extra RPC from the budget for hedges and retries, if it has one."""
        with self._lock:
            allowed = self._saved >= 1
            self._saved -= allowed
        return allowed
