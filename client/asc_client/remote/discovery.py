"""Learns from the daemons themselves which shard each serves, and that they make one index."""

from collections.abc import Collection
from contextlib import suppress
from itertools import combinations
from queue import Empty, SimpleQueue
from time import monotonic

import grpc

from asc_client.remote.generations import Identity, follows
from asc_client.remote.replica import Replica
from asc_contract.errors import AuthenticationError, ShardUnavailableError, TopologyError
from asc_protos.v1 import search_pb2 as pb

Described = dict[Replica, pb.DescribeResponse]

# Once enough daemons have answered, the others get so much longer. They can still join later.
STRAGGLER_SECONDS = 0.5


def discover(
    replicas: Collection[Replica], failures: list[str], timeout: float, allow_partial: bool
) -> Described:
    """Returns those that answered. `failures` are the names that had no address."""
    described, errors = _ask(replicas, timeout, allow_partial)
    _check_one_index(described)
    if described and not _missing(described):
        return described
    for replica, error in errors.items():
        if error.code() == grpc.StatusCode.UNAUTHENTICATED:
            raise AuthenticationError(f"{replica.endpoint} refused this client: {error.details()}")
    if described and allow_partial:
        return described
    failures = failures + [f"{r.endpoint} did not answer: {_cause(e)}" for r, e in errors.items()]
    gaps = []
    if described:
        count = next(iter(described.values())).shard_count
        missing = ", ".join(f"shard {shard}" for shard in _missing(described))
        gaps.append(f"of the index's {count} shards, no daemon serves {missing}")
    if failures:
        raise ShardUnavailableError("; ".join(gaps + failures))
    raise TopologyError(gaps[0])


def _check_one_index(described: Described) -> None:
    """Daemons may lag, so it is enough that, of any two, one has come by way of the other."""
    by_latest: dict[str, list[pb.DescribeResponse]] = {}
    for daemon in described.values():
        by_latest.setdefault(daemon.generations[-1].id, []).append(daemon)

    def is_behind(these: list[pb.DescribeResponse], others: list[pb.DescribeResponse]) -> bool:
        return any(follows(other, these[0].generations[-1]) for other in others)

    pairs = combinations(by_latest.values(), 2)
    are_related = all(is_behind(one, other) or is_behind(other, one) for one, other in pairs)
    if not are_related or len({daemon.shard_count for daemon in described.values()}) > 1:
        served = (
            f"{r.endpoint} serves {Identity.of(d.generations[-1])}, of {d.shard_count} shards"
            for r, d in described.items()
        )
        raise TopologyError(f"the daemons are of different indexes: {', '.join(served)}")


def _ask(
    replicas: Collection[Replica], timeout: float, allow_partial: bool
) -> tuple[Described, dict[Replica, grpc.RpcError]]:
    calls = {replica.describe(timeout): replica for replica in replicas}
    ended: SimpleQueue[grpc.Future[pb.DescribeResponse]] = SimpleQueue()
    described, errors, end = {}, {}, None
    for call in calls:
        call.add_done_callback(ended.put)
    with suppress(Empty):
        for _ in calls:
            call = ended.get(timeout=None if end is None else max(0, end - monotonic()))
            try:
                described[calls[call]] = call.result()
            except grpc.RpcError as error:
                errors[calls[call]] = error
            if not end and described and (allow_partial or not _missing(described)):
                end = monotonic() + STRAGGLER_SECONDS
    for call in calls:
        call.cancel()
    return described, errors


def _missing(described: Described) -> list[int]:
    count = max(shard.shard_count for shard in described.values())
    return sorted(set(range(count)) - {shard.shard for shard in described.values()})


def _cause(error: grpc.RpcError) -> str:
    details = error.details() or ""
    return "nothing listens there" if "Connection refused" in details else details
