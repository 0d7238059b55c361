"""The daemons behind some names, kept up to date as they come, go and change shards."""

import asyncio
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from threading import Event, Lock, Thread
from time import monotonic

from asc_client.remote.dialler import Dialler, Endpoint, Name
from asc_client.remote.discovery import Identity, discover, follows, latest_in_common, next_in_reach
from asc_client.remote.replicas import PROBE_INTERVAL, PROBE_TIMEOUT, Replica, ReplicaSet, log
from asc_contract.errors import AuthenticationError, TopologyError
from asc_contract.schema import Description, Topology
from asc_protos.event_loop import Outcome, has_halted, on_loop, start_on_loop

RESOLVE_INTERVAL = 1.0
# Daemons that are up are asked this often for new generations, which also keeps ours in service.
POLL_INTERVAL = 1.0
BEHIND_SECONDS = 60.0  # warn after this long on a generation that is not the latest
# How long a call waits for the shards to have a generation in common.
SETTLING_SECONDS = 5.0
SETTLING_PAUSE = 0.05
OTHER_INDEX = "it serves another index"


class Pool:
    in_reach: Topology  # the latest generation that every shard could load

    def __init__(
        self, addresses: Sequence[str], dialler: Dialler, timeout: float, allow_partial: bool
    ) -> None:
        if not addresses:
            raise TopologyError("no daemon addresses were given")
        self.shards: list[ReplicaSet] = []
        self._dialler = dialler
        # The newest generation seen of each accepted index. A daemon on an older one is accepted.
        self._reached: dict[Identity, Topology] = {}
        self._wanted_generations: list[str] = []  # ids: the one in use, and any that we wait for
        self._current_at = monotonic()
        self._is_settled = False  # whether every shard holds the generation in use
        self._settled_at = monotonic()  # when that was last true
        self._newest: Topology | None = None  # set only while the shards have none in common
        self._endpoints: dict[Name, list[Endpoint]] = {Name.parse(a): [] for a in addresses}
        self._replicas: dict[str, Replica] = {}  # by address
        self._retired: list[Replica] = []  # gone from DNS, but perhaps still answering a call
        self._lock, self._closed = Lock(), Event()
        try:
            self._connect(timeout, allow_partial)
        except BaseException:
            self.close()
            raise
        start_on_loop(self._keep_probing())
        # Names are resolved in a thread, as DNS can hang for seconds.
        if not all(name.is_fixed for name in self._endpoints):
            Thread(target=self._keep_resolving, name="asc-client", daemon=True).start()

    @cached_property
    def topology(self) -> Topology:
        """The generation in use. Connecting sets it, unless there is no daemon."""
        raise TopologyError("the client has only a writer's address; to search, add the daemons'")

    @property
    def is_closed(self) -> bool:
        return self._closed.is_set()

    def daemons_up(self) -> list[Replica]:
        return [replica for shard in self.shards for replica in shard.replicas if replica.is_up]

    def possible_writers(self) -> tuple[list[Replica], list[Name]]:
        """The writers or else those that have never answered; and the names with no address."""
        replicas = self._replicas.copy().values()
        writers = [each for each in replicas if each.is_writer]
        silent = [each for each in replicas if not (each.description or each.fault == OTHER_INDEX)]
        return writers or silent, [name for name, found in self._endpoints.items() if not found]

    def is_all_down(self) -> bool:
        return not any(shard.replicas_up() for shard in self.shards)

    def can_serve(self, generation: str) -> bool:
        return all(shard.has_up(generation) for shard in self.shards)

    def is_split(self) -> bool:
        """Whether the shards have had no generation in common for over SETTLING_SECONDS."""
        return not self._is_settled and monotonic() > self._settled_at + SETTLING_SECONDS

    def newest(self) -> Topology:
        """The generation in use or, if the shards have none in common, the newest that any has."""
        return self._newest or self.topology

    def change_of_index(self) -> TopologyError | None:
        for replica in self._replicas.copy().values():
            if replica.fault == OTHER_INDEX:
                return TopologyError(f"{replica.endpoint} serves another index; connect again")
        return None

    def settle(self, timeout: float) -> bool:
        """Asks every daemon anew, until the shards have a generation in common."""
        end = monotonic() + timeout
        while True:
            wait = min(PROBE_TIMEOUT, end - monotonic())
            replicas = list(self._replicas.copy().values())
            outcomes = on_loop(_all([replica.describe(wait) for replica in replicas]))
            for replica, outcome in zip(replicas, outcomes, strict=True):
                if isinstance(outcome, Description):
                    self._assign(replica, outcome)
            if self._is_settled or monotonic() >= end or self._closed.wait(SETTLING_PAUSE):
                return self._is_settled

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            replicas = [*self._replicas.values(), *self._retired]
        if not has_halted():
            on_loop(_all([replica.link.close() for replica in replicas]))

    def _connect(self, timeout: float, allow_partial: bool) -> None:
        failures = self._resolve()
        for endpoint in self._wanted().values():
            self._add(endpoint)
        described = discover(self._replicas.values(), failures, timeout, allow_partial)
        if not (first := next(iter(described.values()), None)):
            return
        self.shards = list(map(ReplicaSet, range(first.shards)))
        for description in described.values():
            self._note_as_ours(description.generations[-1])
        self._use(first.generations[-1])
        self.in_reach = self.topology
        for replica, description in described.items():
            self._assign(replica, description)
        if not (self._is_settled or self.settle(timeout)):
            held = (f"{r.endpoint} has {', '.join(r.generations)}" for r in described)
            raise TopologyError(f"the shards have no generation in common: {'; '.join(held)}")

    def _resolve(self) -> list[str]:
        """Returns the failures. Their names keep their old addresses, as only DNS may be down."""
        failures = []
        for name in self._endpoints:
            try:
                self._endpoints[name] = name.resolve()
            except (OSError, UnicodeError) as error:
                failures.append(f"{name} has no address: {error}")
        return failures

    def _wanted(self) -> dict[str, Endpoint]:
        return {each.target: each for found in self._endpoints.values() for each in found}

    def _add(self, endpoint: Endpoint) -> None:
        with self._lock:
            if not self._closed.is_set():
                self._replicas[endpoint.target] = Replica(
                    endpoint, self._dialler, self._wanted_generations, self._assign
                )

    def _assign(self, replica: Replica, description: Description) -> None:
        """Files a replica under the shard that it serves now, as pods can swap addresses."""
        with self._lock:
            if self._replicas.get(replica.endpoint.target) is not replica or not self.shards:
                return
            latest = description.generations[-1]
            reached = self._reached.get(Identity.of(latest))
            lags = reached and (
                latest.generation_id == reached.generation_id
                or latest.generation < reached.generation
            )
            is_ours = lags or follows(description, self.topology)
            if description.shards != len(self.shards) or not is_ours:
                replica.generations = {}
                replica.mark_down(OTHER_INDEX, monotonic())
                return
            if replica not in (shard := self.shards[description.shard]).replicas:
                self._unassign(replica)
                shard.replicas += (replica,)
            replica.generations = {each.generation_id: each for each in description.generations}
            replica.description = description
            replica.mark_up()
            self._choose_generation()

    def _choose_generation(self) -> None:
        """A shard that has only just gone down still counts, with the generations it last held."""
        now = monotonic()
        by_shard = [
            [
                r.generations
                for r in shard.replicas
                if r.generations and (r.is_up or not shard.replicas_up())
            ]
            for shard in self.shards
            if not shard.is_lost(now)
        ]
        by_shard = list(filter(None, by_shard))
        chosen = latest_in_common(by_shard)
        # To find the newest generation anywhere, treat all the daemons as replicas of one shard.
        self._newest = newest = None if chosen else latest_in_common([list(chain(*by_shard))])
        if self._is_settled:
            self._settled_at = now
        self._is_settled = chosen is not None
        if chosen and chosen.generation_id != self.topology.generation_id:
            if chosen.generation < self.topology.generation:
                log.warning(
                    "going back to generation %d: a shard has no later one", chosen.generation
                )
            self._use(chosen)
        self.in_reach = next_in_reach(by_shard)
        wanted = [self.topology.generation_id, self.in_reach.generation_id]
        if newest:  # asking for it makes the other daemons load it now, not at their next poll
            wanted.append(newest.generation_id)
        self._wanted_generations[:] = dict.fromkeys(wanted)
        if all(wanted[0] == next(reversed(held)) for shard in by_shard for held in shard):
            self._current_at = now
        elif now > self._current_at + BEHIND_SECONDS:
            self._current_at = now
            log.warning(
                "generation %s stays in use, as not every daemon has a later one", wanted[0]
            )

    def _use(self, topology: Topology) -> None:
        self._note_as_ours(topology)
        self.topology, self._current_at = topology, monotonic()

    def _note_as_ours(self, topology: Topology) -> None:
        index = Identity.of(topology)
        if topology.generation >= self._reached.get(index, topology).generation:
            self._reached[index] = topology

    def _unassign(self, replica: Replica) -> None:
        for shard in self.shards:
            shard.replicas = tuple(other for other in shard.replicas if other is not replica)

    async def _keep_probing(self) -> None:
        while True:
            await asyncio.sleep(PROBE_INTERVAL / 2)
            if self.is_closed:
                return
            is_waiting, now = len(self._wanted_generations) > 1, monotonic()
            for replica in self._replicas.copy().values():
                is_urgent = not replica.is_writer and (is_waiting or not replica.is_up)
                if is_urgent or now >= replica.probed_at + POLL_INTERVAL:
                    replica.probe(now)

    def _keep_resolving(self) -> None:
        while not self._closed.wait(RESOLVE_INTERVAL):
            self._refresh()

    def _refresh(self) -> None:
        self._resolve()
        wanted = self._wanted()
        for target in wanted.keys() - self._replicas.keys():
            with suppress(AuthenticationError):  # skip an address that would get the token in clear
                self._add(wanted[target])
        with self._lock:
            # These were retired a whole interval ago, so no RPC to them is about to start.
            idle = [replica for replica in self._retired if not replica.link.rpcs()]
            self._retired = [replica for replica in self._retired if replica not in idle]
            for target in self._replicas.keys() - wanted.keys():
                if not self._is_needed(replica := self._replicas[target]):
                    self._retired.append(self._replicas.pop(target))
                    self._unassign(replica)
        for replica in idle:
            on_loop(replica.link.close())

    def _is_needed(self, replica: Replica) -> bool:
        """A replica that DNS has dropped stays until its shard has another, or is lost."""
        return any(
            replica in shard.replicas
            and not any(other.is_up for other in shard.replicas if other is not replica)
            and not shard.is_lost(monotonic())
            for shard in self.shards
        )


async def _all(awaitables: Sequence[Awaitable[Outcome]]) -> list[Outcome]:
    return await asyncio.gather(*awaitables)
