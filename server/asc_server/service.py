"""asc.v1's calls, answered from one shard."""

import traceback
from collections.abc import Sequence
from time import monotonic
from typing import NoReturn

from grpc import ServicerContext, StatusCode

from asc_contract import wire
from asc_contract.errors import CorruptIndexError, InvalidQueryError, OptionError
from asc_contract.limits import MAX_RESPONSE_BYTES
from asc_contract.options import STORED_FIELDS, Options
from asc_core import Shard
from asc_core.deadlines import deadline_after
from asc_core.search.hits import Hits
from asc_protos import QUERY_INDEX_KEY
from asc_protos.turns import Turns
from asc_protos.v1 import search_pb2 as pb
from asc_server.generations import MOST_REQUESTED, Generation, Generations
from asc_server.monitor import Monitor
from asc_server.responses import Encoded, encode_batch, encode_documents, encode_response

SERVICE = pb.DESCRIPTOR.services_by_name["SearchService"].full_name
SEARCH, SEARCH_BATCH, GET = "Search", "SearchBatch", "Get"

# A batch keeps the shard for this long before other calls get a turn. Handing over after every
# query would cost a third of its throughput, in threads waking each other.
TURN_SECONDS = 0.002


class _RefusalError(Exception):
    def __init__(self, code: StatusCode, details: str) -> None:
        self.code, self.details = code, details


class SearchService:
    """Each method returns its response as bytes, assembled after the shard is released."""

    def __init__(self, generations: Generations, monitor: Monitor) -> None:
        self._generations, self._monitor, self._turns = generations, monitor, Turns()
        for method in (SEARCH, SEARCH_BATCH, GET):
            monitor.expect(method)

    def describe(self, request: pb.DescribeRequest, context: ServicerContext) -> bytes:
        generations = self._generations
        for id_ in request.generation_ids[:MOST_REQUESTED]:
            generations.named(id_)
        return pb.DescribeResponse(
            shard=generations.shard,
            shard_count=generations.shard_count,
            generations=[generation.description for generation in generations.held],
            simd_path=generations.latest.shard.simd_path,
        ).SerializeToString()

    def get(self, request: pb.GetRequest, context: ServicerContext) -> bytes:
        start = monotonic()
        try:
            generation = self._target(request.options)
            options = wire.read_options(request.options, ("fields", "filter"))
            ids, names = wire.read_ids(request), options.fields or STORED_FIELDS
            with self._turns:
                deadline = deadline_after(timeout := _time_left(context))
                found, fields = generation.shard.get(ids, names, options.filter, timeout)
                response = encode_documents(found, fields, generation.number, deadline)
        except Exception as error:
            self._fail(GET, error, context)
        self._monitor.answered(GET, monotonic() - start)
        return bytes(response)

    def search(self, request: pb.SearchRequest, context: ServicerContext) -> bytes:
        start = monotonic()
        try:
            (response,) = self._respond((request.query,), request.options, context)
        except Exception as error:
            self._fail(SEARCH, error, context)
        self._monitor.answered(SEARCH, monotonic() - start)
        return bytes(response)

    def search_batch(self, request: pb.SearchBatchRequest, context: ServicerContext) -> bytes:
        start = monotonic()
        try:
            response = encode_batch(
                self._respond(wire.read_batch(request), request.options, context)
            )
        except Exception as error:
            self._fail(SEARCH_BATCH, error, context)
        self._monitor.answered(SEARCH_BATCH, monotonic() - start)
        return bytes(response)

    def _respond(
        self, queries: Sequence[pb.Query], given: pb.Options, context: ServicerContext
    ) -> list[Encoded]:
        generation, options, segments, size = self._target(given), wire.read_options(given), 0, 0
        responses: list[Encoded] = []
        try:
            while len(responses) < len(queries):
                with self._turns:
                    end, timeout = monotonic() + TURN_SECONDS, _time_left(context)
                    deadline = deadline_after(timeout)
                    while len(responses) < len(queries) and monotonic() < end:
                        query = queries[len(responses)]
                        hits = self._answer(generation.shard, query, options, timeout)
                        response = encode_response(hits, generation.number, deadline)
                        size += len(response)
                        if size > MAX_RESPONSE_BYTES:
                            raise InvalidQueryError(
                                f"the response exceeds {MAX_RESPONSE_BYTES:,} bytes"
                            )
                        responses.append(response)
                        segments += hits.segments_scored
        except InvalidQueryError as error:
            if not isinstance(error, OptionError):
                context.set_trailing_metadata(((QUERY_INDEX_KEY, str(len(responses))),))
            raise
        finally:
            self._monitor.searched(len(responses), segments, generation.segments)
        return responses

    def _answer(self, shard: Shard, query: pb.Query, options: Options, timeout: float) -> Hits:
        return shard.search(*wire.read_query(query), options, timeout)

    def _target(self, options: pb.Options) -> Generation:
        generations = self._generations
        is_ours = options.shard == generations.shard or not options.HasField("shard")
        if is_ours and (generation := generations.named(options.generation_id)):
            return generation
        details = f"this daemon has shard {generations.shard}, now in {generations.latest.id}"
        raise _RefusalError(StatusCode.FAILED_PRECONDITION, details)

    def _fail(self, method: str, error: Exception, context: ServicerContext) -> NoReturn:
        """The details can quote the query, so they go to the caller and never to the log."""
        fields: dict[str, object] = {}
        if isinstance(error, _RefusalError):
            code, details = error.code, error.details
        elif isinstance(error, InvalidQueryError):
            code, details = StatusCode.INVALID_ARGUMENT, str(error)
        elif isinstance(error, CorruptIndexError):
            code, details = StatusCode.DATA_LOSS, "a stored document is damaged"
            fields = {"error": str(error)}
        elif isinstance(error, TimeoutError):
            code, details = StatusCode.DEADLINE_EXCEEDED, "the call outlasted its deadline"
        else:
            code, details = StatusCode.INTERNAL, f"the daemon hit a {type(error).__name__}"
            frames = traceback.extract_tb(error.__traceback__)
            fields = {"error": details, "at": [f"{f.filename}:{f.lineno}" for f in frames]}
        self._monitor.failed(method, code, **fields)
        context.abort(code, details)


def _time_left(context: ServicerContext) -> float:
    # gRPC does not interrupt a handler whose caller has left or run out of time.
    if not context.is_active():
        raise _RefusalError(StatusCode.CANCELLED, "the caller has gone")
    return context.time_remaining()
