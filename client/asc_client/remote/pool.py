"""The daemons behind some names, kept up to date as they come, go and change shards."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from threading import Event, Lock, Thread
from time import monotonic

import grpc

from asc_client.remote.dialler import Dialler, Endpoint, Name
from asc_client.remote.discovery import discover
from asc_client.remote.generations import Identity, follows, latest_in_common, next_in_reach
from asc_client.remote.replica import PROBE_INTERVAL, PROBE_TIMEOUT, Replica, log
from asc_client.remote.replica_set import ReplicaSet
from asc_client.remote.wire import read_topology
from asc_client.topology import Topology
from asc_contract.errors import AuthenticationError, TopologyError
from asc_protos.v1 import search_pb2 as pb

RESOLVE_INTERVAL = 1.0
# Daemons that are up are asked this often for new generations, which also keeps ours in service.
NEWS_INTERVAL = 1.0
BEHIND_SECONDS = 60.0  # so long on a generation that some daemon has left is worth a warning
# How long a call waits for the shards to come to one generation.
SETTLING_SECONDS = 5.0
SETTLING_PAUSE = 0.05
OTHER_INDEX = "it serves another index"


class Pool:
    topology: Topology

    def __init__(
        self, addresses: Sequence[str], dialler: Dialler, timeout: float, allow_partial: bool
    ) -> None:
        if not addresses:
            raise TopologyError("no daemon addresses were given")
        self.shards: list[ReplicaSet] = []
        self._dialler = dialler
        self._in_use: pb.Generation
        # A daemon of ours that lags serves one of these, or an earlier one of the same index.
        self._reached: dict[Identity, pb.Generation] = {}
        self._wanted_generations: list[str] = []  # the one in use, and any that is awaited
        self._current_at = monotonic()
        self._is_settled = False  # whether all shards hold the one in use
        self._settled_at = monotonic()  # when they last did
        self._newest: Topology | None = None  # of any shard, while they have none in common
        self._endpoints: dict[Name, list[Endpoint]] = {Name.parse(a): [] for a in addresses}
        self.follows_dns = not all(name.is_fixed for name in self._endpoints)
        self._replicas: dict[str, Replica] = {}  # by address
        self._retired: list[Replica] = []  # gone from DNS, but perhaps still answering a call
        self._lock, self._closed = Lock(), Event()
        try:
            self._connect(timeout, allow_partial)
        except BaseException:
            self.close()
            raise
        self._repeat(self._probe, PROBE_INTERVAL / 2)
        # In a thread of its own, as DNS can hang for seconds.
        if self.follows_dns:
            self._repeat(self._refresh, RESOLVE_INTERVAL)

    def is_all_down(self) -> bool:
        return not any(shard.replicas_up() for shard in self.shards)

    def can_serve(self, generation: str) -> bool:
        return all(
            any(r.is_up and generation in r.generations for r in s.replicas) for s in self.shards
        )

    def is_split(self) -> bool:
        """Whether the shards have had no generation in common for longer than is worth a wait."""
        return not self._is_settled and monotonic() > self._settled_at + SETTLING_SECONDS

    def partial_topology(self) -> Topology:
        """If the shards disagree, a partial job leaves out those that are behind."""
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
            patience = min(PROBE_TIMEOUT, end - monotonic())
            calls = {r: r.describe(patience) for r in self._replicas.copy().values()}
            for replica, call in calls.items():
                with suppress(grpc.RpcError, grpc.FutureCancelledError):
                    self._place(replica, call.result())
            if self._is_settled or monotonic() >= end or self._closed.wait(SETTLING_PAUSE):
                return self._is_settled

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            replicas = [*self._replicas.values(), *self._retired]
        for replica in replicas:
            replica.channel.close()

    def _connect(self, timeout: float, allow_partial: bool) -> None:
        failures = self._resolve()
        for endpoint in self._wanted().values():
            self._add(endpoint)
        described = discover(self._replicas.values(), failures, timeout, allow_partial)
        first = next(iter(described.values()))
        self.shards = list(map(ReplicaSet, range(first.shard_count)))
        for description in described.values():
            self._note_as_ours(description.generations[-1])
        self._use(first.generations[-1])
        for replica, description in described.items():
            self._place(replica, description)
        if not (self._is_settled or self.settle(timeout)):
            held = (f"{r.endpoint} has {', '.join(r.generations)}" for r in described)
            raise TopologyError(f"the shards have no generation in common: {'; '.join(held)}")

    def _resolve(self) -> list[str]:
        """Returns what failed. Those names keep their addresses, as DNS may fail alone."""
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
                    endpoint, self._dialler, self._wanted_generations, self._place
                )

    def _place(self, replica: Replica, description: pb.DescribeResponse) -> None:
        """Files a replica under the shard that it serves now: pods inherit addresses."""
        with self._lock:
            if self._replicas.get(replica.endpoint.target) is not replica:
                return
            latest = description.generations[-1]
            reached = self._reached.get(Identity.of(latest))
            lags = reached and (latest.id == reached.id or latest.number < reached.number)
            is_ours = lags or follows(description, self._in_use)
            if description.shard_count != len(self.shards) or not is_ours:
                replica.generations = {}
                replica.mark_down(OTHER_INDEX)
                return
            if replica not in (shard := self.shards[description.shard]).replicas:
                self._unplace(replica)
                shard.replicas += (replica,)
            replica.generations = {each.id: each for each in description.generations}
            replica.mark_up()
            self._choose_generation()

    def _choose_generation(self) -> None:
        """A shard that has only just gone down has a say, by what it last held."""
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
        # Taken as the replicas of one shard, the daemons have every generation "in common".
        newest = None if chosen else latest_in_common([list(chain(*by_shard))])
        self._newest = read_topology(newest, len(self.shards)) if newest else None
        if self._is_settled:
            self._settled_at = now
        self._is_settled = chosen is not None
        if chosen and chosen.id != self.topology.generation_id:
            if chosen.number < self.topology.generation:
                log.warning("going back to generation %d: a shard has no later one", chosen.number)
            self._use(chosen)
        wanted = [self.topology.generation_id, next_in_reach(by_shard).id]
        if newest:  # asking for it makes the other daemons load it now, not at their next poll
            wanted.append(newest.id)
        self._wanted_generations[:] = dict.fromkeys(wanted)
        if all(wanted[0] == next(reversed(held)) for shard in by_shard for held in shard):
            self._current_at = now
        elif now > self._current_at + BEHIND_SECONDS:
            self._current_at = now
            log.warning(
                "generation %s stays in use, as not every daemon has a later one", wanted[0]
            )

    def _use(self, generation: pb.Generation) -> None:
        self._note_as_ours(generation)
        self._in_use, self._current_at = generation, monotonic()
        self.topology = read_topology(generation, len(self.shards))

    def _note_as_ours(self, generation: pb.Generation) -> None:
        index = Identity.of(generation)
        if generation.number >= self._reached.get(index, generation).number:
            self._reached[index] = generation

    def _unplace(self, replica: Replica) -> None:
        for shard in self.shards:
            shard.replicas = tuple(other for other in shard.replicas if other is not replica)

    def _probe(self) -> None:
        is_waiting, now = len(self._wanted_generations) > 1, monotonic()
        for replica in self._replicas.copy().values():
            if not replica.is_up or is_waiting or now >= replica.probed_at + NEWS_INTERVAL:
                replica.probe()

    def _refresh(self) -> None:
        self._resolve()
        wanted = self._wanted()
        for target in wanted.keys() - self._replicas.keys():
            with suppress(AuthenticationError):  # it would get the token in clear
                self._add(wanted[target])
        with self._lock:
            # Those retired a second ago can no longer be picked, so no call is about to start.
            idle = [replica for replica in self._retired if not replica.calls]
            self._retired = [replica for replica in self._retired if replica not in idle]
            for target in self._replicas.keys() - wanted.keys():
                if not self._is_needed(replica := self._replicas[target]):
                    self._retired.append(self._replicas.pop(target))
                    self._unplace(replica)
        for replica in idle:
            replica.channel.close()

    def _is_needed(self, replica: Replica) -> bool:
        """One that DNS has dropped stays until its shard has another, or is lost anyway."""
        return any(
            replica in shard.replicas
            and not any(other.is_up for other in shard.replicas if other is not replica)
            and not shard.is_lost(monotonic())
            for shard in self.shards
        )

    def _repeat(self, action: Callable[[], None], interval: float) -> None:
        def run() -> None:
            while not self._closed.wait(interval):
                action()

        Thread(target=run, name="asc-client", daemon=True).start()
