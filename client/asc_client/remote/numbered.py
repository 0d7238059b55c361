"""Finds the generation that has a given number, and has the daemons load it."""

import asyncio
from collections.abc import Sequence
from itertools import chain
from time import monotonic

from grpc import StatusCode

from asc_client.remote.pool import SETTLING_SECONDS, Pool
from asc_client.remote.replicas import PROBE_TIMEOUT, Replica, ReplicaSet
from asc_client.transport import Call
from asc_contract.errors import AuthenticationError, GenerationNotFoundError, ShardUnavailableError
from asc_contract.schema import Description, Lookup, Topology
from asc_protos.event_loop import on_loop

# While a daemon loads the generation, it is asked again after pauses that double between these.
FIRST_PAUSE, LONGEST_PAUSE = 0.002, 0.1
NUMBERS_KEPT = 64


class NumberedGenerations:
    """It remembers what it has found until the next commit, which could give a number anew."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._found: dict[int, tuple[Topology, Topology]] = {}  # and the one then in use

    async def find(self, call: Call, number: int) -> Topology:
        """Asks the daemons only if it has to. Raises GenerationNotFoundError."""
        in_use = self._pool.topology
        if in_use.generation == number:
            return in_use
        found = self._found.get(number)
        if found and found[1] is in_use and self.is_held(found[0]):
            return found[0]
        return await self.look_up(call, number)

    def is_held(self, topology: Topology) -> bool:
        """Whether each shard that is up had a daemon with the generation, when it last said."""
        return all(
            shard.has_up(topology.generation_id) or not shard.replicas_up()
            for shard in self._pool.shards
        )

    async def look_up(self, call: Call, number: int) -> Topology:
        in_use, lookup = self._pool.topology, _Lookup(self._pool.shards, call, number)
        topology = await call.offload(lambda: on_loop(lookup.run()))
        if len(self._found) >= NUMBERS_KEPT:
            self._found = {}
        self._found[number] = topology, in_use
        return topology


class _Lookup:
    """Asks every daemon, so that all replicas load the generation. It waits for one of each shard.

    A shard that does not answer is left for the call itself to find missing.
    """

    def __init__(self, shards: Sequence[ReplicaSet], call: Call, number: int) -> None:
        self._by_shard = [shard.replicas for shard in shards]
        self._call, self._number = call, number
        self._start, self._deadline = monotonic(), monotonic() + call.time_left()
        self._lookups: dict[Replica, Lookup] = {}  # each daemon's latest answer
        self._silent: dict[Replica, StatusCode] = {}  # those that gave none, with why
        self._has_news = asyncio.Event()

    async def run(self) -> Topology:
        tasks = [asyncio.create_task(self._keep_asking(each)) for each in chain(*self._by_shard)]
        try:
            while not (topology := self._verdict()):
                self._has_news.clear()
                timer = asyncio.get_running_loop().call_later(LONGEST_PAUSE, self._has_news.set)
                await self._has_news.wait()
                timer.cancel()
            return topology
        finally:
            for task in tasks:
                task.cancel()

    async def _keep_asking(self, replica: Replica) -> None:
        pause = FIRST_PAUSE
        while (seconds := self._deadline - monotonic()) > 0:
            outcome = await replica.look_up(self._number, seconds)
            self._has_news.set()
            if not isinstance(outcome, Description):
                code = outcome.code()
            elif not replica.generations:  # it serves another index
                code = StatusCode.FAILED_PRECONDITION
            elif not outcome.lookup:
                code = StatusCode.UNIMPLEMENTED
            else:
                self._lookups[replica] = outcome.lookup
                # Even a final answer is asked for again, in case the daemons have yet to agree.
                is_final = outcome.lookup.absence or self._held_by(replica)
                await asyncio.sleep(LONGEST_PAUSE if is_final else pause)
                pause = min(2 * pause, LONGEST_PAUSE)
                continue
            if code is not StatusCode.DEADLINE_EXCEEDED:
                self._lookups.pop(replica, None)
                self._silent[replica] = code
            return

    def _verdict(self) -> Topology | None:
        """None means that it is too early to say."""
        held: dict[str, Topology] = {}
        awaited = []
        for shard, replicas in enumerate(self._by_shard):
            if found := list(filter(None, map(self._held_by, replicas))):
                held |= {each.generation_id: each for each in found}
            elif any(map(self._may_yet_hold, replicas)):
                awaited.append(shard)
            elif answers := list(filter(None, map(self._lookups.get, replicas))):
                raise GenerationNotFoundError(answers[0].absence)
        now = monotonic()
        if len(held) > 1 and now > min(self._deadline, self._start + SETTLING_SECONDS):
            raise GenerationNotFoundError(
                f"generation {self._number} is ambiguous: the daemons have different commits with "
                f"that number ({', '.join(held)})"
            )
        if awaited and now >= self._deadline:
            raise self._call.expired(f"shard {awaited[0]}, asked for generation {self._number},")
        if awaited or len(held) > 1:
            return None
        if not held:
            raise self._silence()
        return held.popitem()[1]

    def _held_by(self, replica: Replica) -> Topology | None:
        lookup = self._lookups.get(replica)
        return replica.generations.get(lookup.generation_id) if lookup else None

    def _may_yet_hold(self, replica: Replica) -> bool:
        lookup = self._lookups.get(replica)
        if replica in self._silent or (lookup and lookup.absence):
            return False
        if (
            not lookup
            and self._call.allow_partial
            and 2 * monotonic() > self._start + self._deadline
        ):
            return False  # half the time is kept for the other shards' answers
        # The pool's probes notice a daemon that has frozen. One that seems down gets a short time.
        return replica.is_up or monotonic() < self._start + PROBE_TIMEOUT

    def _silence(self) -> Exception:
        for replica, code in self._silent.items():
            if code is StatusCode.UNAUTHENTICATED:
                return AuthenticationError(f"{replica.endpoint} refused this client")
            if code is StatusCode.UNIMPLEMENTED:
                advice = "is older than this client; upgrade daemons first"
                return ShardUnavailableError(f"{replica.endpoint} {advice}")
        return ShardUnavailableError(f"no daemon answered for generation {self._number}")
