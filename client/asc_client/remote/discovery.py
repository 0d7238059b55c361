"""Learns from the daemons which shard each serves, and which generation they can all search."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import combinations
from operator import attrgetter
from typing import NamedTuple

import grpc

from asc_client.remote.link import RpcError, is_from_writer
from asc_client.remote.replicas import Held, Replica
from asc_contract.errors import AuthenticationError, ShardUnavailableError, TopologyError
from asc_contract.schema import Description, Topology
from asc_protos.event_loop import on_loop

Described = dict[Replica, Description]

# Once every shard has a daemon, the other daemons get this much longer. They can still join later.
STRAGGLER_SECONDS = 0.5


def discover(
    replicas: Collection[Replica], failures: list[str], timeout: float, allow_partial: bool
) -> Described:
    """Describes the replicas that answer. `failures` are messages about names with no address.

    None does if every address is the writer's.
    """
    described, errors = on_loop(_ask(replicas, timeout, allow_partial))
    _check_one_index(described)
    if (described and not _missing(described)) or not (described or errors or failures):
        return described
    for replica, error in errors.items():
        if error.code() == grpc.StatusCode.UNAUTHENTICATED:
            raise AuthenticationError(f"{replica.endpoint} refused this client: {error.details()}")
    if described and allow_partial:
        return described
    failures = failures + [f"{r.endpoint} did not answer: {_cause(e)}" for r, e in errors.items()]
    gaps = []
    if described:
        count = next(iter(described.values())).shards
        missing = ", ".join(f"shard {shard}" for shard in _missing(described))
        gaps.append(f"of the index's {count} shards, no daemon serves {missing}")
    if failures:
        raise ShardUnavailableError("; ".join(gaps + failures))
    raise TopologyError(gaps[0])


def _check_one_index(described: Described) -> None:
    """Daemons may lag, so of any two, one need only follow the other's latest generation."""
    by_latest: dict[str, list[Description]] = {}
    for daemon in described.values():
        by_latest.setdefault(daemon.generations[-1].generation_id, []).append(daemon)

    def is_behind(these: list[Description], others: list[Description]) -> bool:
        return any(follows(other, these[0].generations[-1]) for other in others)

    pairs = combinations(by_latest.values(), 2)
    are_related = all(is_behind(one, other) or is_behind(other, one) for one, other in pairs)
    if not are_related or len({daemon.shards for daemon in described.values()}) > 1:
        served = (
            f"{r.endpoint} serves {Identity.of(d.generations[-1])}, of {d.shards} shards"
            for r, d in described.items()
        )
        raise TopologyError(f"the daemons are of different indexes: {', '.join(served)}")


async def _ask(
    replicas: Collection[Replica], timeout: float, allow_partial: bool
) -> tuple[Described, dict[Replica, RpcError]]:
    described: Described = {}
    errors: dict[Replica, RpcError] = {}

    async def ask(replica: Replica) -> None:
        if not isinstance(outcome := await replica.describe(timeout), Description):
            replica.is_writer = is_from_writer(outcome)
            if not replica.is_writer:
                errors[replica] = outcome
            return
        described[replica] = outcome
        if patience.when() is None and (allow_partial or not _missing(described)):
            patience.reschedule(asyncio.get_running_loop().time() + STRAGGLER_SECONDS)

    with suppress(TimeoutError):
        async with asyncio.timeout(None) as patience:
            await asyncio.gather(*map(ask, replicas))
    return described, errors


def _missing(described: Described) -> list[int]:
    count = max(daemon.shards for daemon in described.values())
    return sorted(set(range(count)) - {daemon.shard for daemon in described.values()})


def _cause(error: RpcError) -> str:
    details = error.details() or ""
    return "nothing listens there" if "Connection refused" in details else details


class Identity(NamedTuple):
    """Which index a generation belongs to. search.proto explains the two fields."""

    index_id: str
    lineage: str

    @staticmethod
    def of(topology: Topology) -> "Identity":
        return Identity(topology.index_id, topology.lineage)

    def __str__(self) -> str:
        return f"{self.index_id} (lineage {self.lineage})" if self.lineage else self.index_id


def follows(daemon: Description, topology: Topology) -> bool:
    """Whether the daemon serves that generation's index, or one that has replaced it since.

    Say an index is copied at generation 2, and both then get a generation 3. The copy's daemon may
    still hold 2, and so follows it. It does not follow the original's 3.
    """
    if any(held.generation_id == topology.generation_id for held in daemon.generations):
        return True
    index, latest = Identity.of(topology), Identity.of(daemon.generations[-1])
    relatives = [held for held in daemon.generations if held.index_id == index.index_id]
    if any(held.generation == topology.generation for held in relatives):
        return False  # it has another generation of that number
    if index.index_id == latest.index_id and "" in (index.lineage, latest.lineage):
        return True
    return index == latest or any(
        held.lineage == index.lineage and held.generation > topology.generation
        for held in relatives
    )


def latest_in_common(by_shard: Sequence[Sequence[Held]]) -> Topology | None:
    """The newest generation that every shard can serve.

    The order in which daemons list generations counts before their numbers, because an index that
    is restored from a backup, or built again from nothing, goes back to a lower number.
    """
    daemons = [held for shard in by_shard for held in shard]
    common = {
        id_: generation
        for held in daemons
        for id_, generation in held.items()
        if all(any(id_ in other for other in shard) for shard in by_shard)
    }
    orders = [[id_ for id_ in held if id_ in common] for held in daemons]
    replaced = {id_ for order in orders for id_ in order[:-1]}
    return max(
        common.values(), key=lambda g: (g.generation_id not in replaced, g.generation), default=None
    )


def next_in_reach(by_shard: Sequence[Sequence[Held]]) -> Topology:
    """The latest generation of the shard that is furthest behind. The others can load it."""
    number = attrgetter("generation")
    latest = ([next(reversed(held.values())) for held in shard] for shard in by_shard)
    return min((max(each, key=number) for each in latest), key=number)
