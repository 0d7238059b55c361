"""Between the SDK's requests and answers and asc.v1's messages."""

from collections.abc import Iterator, Sequence
from reprlib import repr as brief

import msgspec

from asc_client.transport import QUERIES_AT_ONCE, Job, Request
from asc_protos.v1 import search_pb2 as pb

# A batch goes out in messages that stay well under gRPC's usual 4 MiB in both directions, and that
# are small enough for a daemon to search one while the client unpacks another.
MESSAGE_BYTES = 1 << 20
MESSAGE_HITS = 32_768
MESSAGE_HITS_WITH_FIELDS = 512


class RemoteAnswer(msgspec.Struct, gc=False):
    ids: list[str]
    scores: list[float]
    fields: dict[str, list[str]]
    missed_bound: float
    clusters_scored: int
    segments_scored: int
    documents_scored: int


def unpack(response: pb.SearchResponse) -> RemoteAnswer:
    return RemoteAnswer(
        response.ids[:],
        response.scores[:],
        {field.name: field.values[:] for field in response.fields},
        response.missed_bound,
        response.clusters_scored,
        response.segments_scored,
        response.documents_scored,
    )


def pack(
    job: Job, request: Request, index_id: str
) -> Iterator[tuple[Sequence[int], pb.SearchBatchRequest]]:
    """Yields the request's messages, each with the positions of its queries in the job."""
    options = pb.Options(
        algorithm=job.algorithm,
        mu=job.mu,
        eta=job.eta,
        fields=job.fields,
        index_id=index_id,
        shard=request.shard,
    )
    hits = MESSAGE_HITS_WITH_FIELDS if job.fields else MESSAGE_HITS
    most = max(1, min(QUERIES_AT_ONCE, hits // request.k))
    start = 0
    while start < len(request.positions):
        message = pb.SearchBatchRequest(options=options)
        end, size = start, 0
        while end < min(start + most, len(request.positions)) and size < MESSAGE_BYTES:
            query = message.queries.add(k=request.k, threshold=request.thresholds[end])
            _fill(query, job, request.positions[end])
            size += query.ByteSize()
            end += 1
        yield request.positions[start:end], message
        start = end


def _fill(message: pb.Query, job: Job, position: int) -> None:
    query = job.queries[position]
    if isinstance(query, str):
        message.text = query
        return
    try:
        "".join(query)  # protobuf would take bytes as well
        message.vector.terms.extend(query)
        message.vector.weights.extend(query.values())
    except (TypeError, ValueError, OverflowError) as error:
        cause = f"terms must be text and weights must be numbers, in {brief(query)}: {error}"
        raise job.invalid(position, cause) from None
