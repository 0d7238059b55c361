"""Between the SDK's requests and answers and asc.v1's messages."""

from collections.abc import Iterator
from reprlib import repr as brief

from asc_client.job import QUERIES_AT_ONCE, Job
from asc_client.remote.errand import Message
from asc_client.remote.filters import pack_filter
from asc_client.results import Explanation
from asc_client.topology import Analysis, Model, Topology
from asc_client.transport import PlainAnswer, Request
from asc_contract.errors import ShardUnavailableError
from asc_protos.v1 import search_pb2 as pb

# A batch goes out in messages that stay well under gRPC's usual 4 MiB in both directions, and that
# are small enough for a daemon to search one while the client unpacks another.
MESSAGE_BYTES = 1 << 20
MESSAGE_HITS = 32_768
MESSAGE_HITS_WITH_DETAILS = 512


def read_topology(index: pb.Generation, shards: int) -> Topology:
    analysis, model = index.analysis, index.query_model
    return Topology(
        index.index_id,
        index.number,
        index.id,
        index.kind,
        shards,
        index.clusters,
        index.segments,
        index.documents,
        index.pruning,
        Analysis(analysis.tokeniser, analysis.stemmer, tuple(analysis.stop_words))
        if index.HasField("analysis")
        else None,
        Model(model.name, model.fingerprint) if index.HasField("query_model") else None,
        index.stores_fields,
    )


def unpack(response: pb.SearchResponse) -> PlainAnswer:
    return PlainAnswer(
        response.ids[:],
        response.scores[:],
        {field.name: field.values[:] for field in response.fields},
        response.missed_bound,
        response.clusters_scored,
        response.segments_scored,
        response.documents_scored,
        _explanation(response.explanation) if response.HasField("explanation") else None,
    )


def unpack_all(
    response: pb.SearchResponse | pb.SearchBatchResponse | pb.GetResponse, count: int
) -> list[PlainAnswer]:
    if isinstance(response, pb.GetResponse):
        return [PlainAnswer(response.ids[:], [], {f.name: f.values[:] for f in response.fields})]
    responses = [response] if isinstance(response, pb.SearchResponse) else response.responses[:]
    if len(responses) != count:
        raise ShardUnavailableError(f"a daemon gave {len(responses)} answers to {count} queries")
    return list(map(unpack, responses))


def _explanation(message: pb.Explanation) -> Explanation:
    shares = [dict(zip(hit.terms, hit.weights, strict=True)) for hit in message.shares]
    return Explanation(message.terms[:], message.unmatched[:], shares)


def pack_one(job: Job, request: Request) -> pb.SearchRequest:
    message = pb.SearchRequest()
    query = message.query
    query.k, query.threshold = request.k, request.thresholds[0]
    _fill(query, job, request.positions[0])
    _set_options(message.options, job, request.shard)
    return message


def pack(job: Job, request: Request) -> Iterator[tuple[slice, Message]]:
    """Yields the request's messages, each with the range of the request's queries that it holds."""
    if job.is_lookup:
        lookup = pb.GetRequest(ids=job.queries[request.positions[0]])
        _set_options(lookup.options, job, request.shard)
        yield slice(0, 1), lookup
        return
    if len(request.positions) == 1:
        yield slice(0, 1), pack_one(job, request)
        return
    hits = MESSAGE_HITS_WITH_DETAILS if job.options.fields or job.options.explain else MESSAGE_HITS
    most = max(1, min(QUERIES_AT_ONCE, hits // request.k))
    start = 0
    while start < len(request.positions):
        message = pb.SearchBatchRequest()
        _set_options(message.options, job, request.shard)
        end, size = start, 0
        while end < min(start + most, len(request.positions)) and size < MESSAGE_BYTES:
            query = message.queries.add(k=request.k, threshold=request.thresholds[end])
            _fill(query, job, request.positions[end])
            size += query.ByteSize()
            end += 1
        yield slice(start, end), message
        start = end


def _set_options(message: pb.Options, job: Job, shard: int) -> None:
    options = job.options
    message.algorithm, message.mu, message.eta = options.algorithm, options.mu, options.eta
    message.generation_id, message.shard = job.topology.generation_id, shard
    if options.time_budget is not None:
        message.time_budget = options.time_budget
    if options.cluster_budget is not None:
        message.cluster_budget = options.cluster_budget
    if options.postings_budget is not None:
        message.postings_budget = options.postings_budget
    if options.fields or options.explain:
        message.fields.extend(options.fields)
        message.explain = options.explain
    if options.filter is not None:
        if job.prepared is None:  # a large one is slow to pack, and quick to copy
            pack_filter(packed := pb.Filter(), options.filter)
            job.prepared = packed
        message.filter.CopyFrom(job.prepared)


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
