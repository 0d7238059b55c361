"""gRPC's failures as the SDK's errors."""

from collections.abc import Sequence
from typing import cast

import grpc
from grpc import StatusCode

from asc_client.job import Job
from asc_client.remote.errand import Message, is_too_large
from asc_client.remote.replica import Replica
from asc_contract.errors import (
    AscError,
    AuthenticationError,
    OverloadedError,
    ShardUnavailableError,
    TopologyError,
)
from asc_protos import QUERY_INDEX_KEY
from asc_protos.v1 import search_pb2 as pb


def explain(
    job: Job,
    shard: int,
    positions: Sequence[int],
    message: Message,
    failure: tuple[Replica, grpc.RpcError] | None,
) -> AscError:
    if failure is None:
        return ShardUnavailableError(f"no daemon serves shard {shard}")
    replica, error = failure
    name, code, details = f"shard {shard} at {replica.endpoint}", error.code(), error.details()
    if is_too_large(code, message):
        return job.invalid(_oversized_query(message, positions), details)
    if code == StatusCode.INVALID_ARGUMENT:
        metadata = cast(Sequence[tuple[str, str]], error.trailing_metadata())
        index = dict(metadata).get(QUERY_INDEX_KEY)  # absent if no one query is at fault
        return job.invalid(positions[int(index)] if index else None, details)
    match code:
        case StatusCode.DEADLINE_EXCEEDED:
            return job.expired(name)
        case StatusCode.RESOURCE_EXHAUSTED:
            return OverloadedError(f"{name} is overloaded: {details}")
        case StatusCode.UNAUTHENTICATED:
            return AuthenticationError(f"{name} refused this client: {details}")
        case StatusCode.FAILED_PRECONDITION:
            return TopologyError(f"{name} has changed; connect again: {details}")
    return ShardUnavailableError(f"{name} failed with {code.name}: {details}")


def _oversized_query(message: Message, positions: Sequence[int]) -> int | None:
    """The position of the message's largest query, unless its options are larger still."""
    if isinstance(message, pb.GetRequest):
        return None
    queries = [message.query] if isinstance(message, pb.SearchRequest) else message.queries
    size, position = max(zip((query.ByteSize() for query in queries), positions, strict=True))
    return position if size > message.options.ByteSize() else None
