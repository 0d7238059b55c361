"""asc.v1's calls, answered from one shard."""

import traceback
from collections.abc import Sequence
from time import monotonic
from typing import NoReturn

from grpc import ServicerContext, StatusCode

from asc_contract.errors import CorruptIndexError, InvalidQueryError, OptionError
from asc_contract.limits import MAX_RESPONSE_BYTES
from asc_core import Options, Shard
from asc_core.deadlines import deadline_after
from asc_core.search.answer import Answer
from asc_core.storage.fields import FIELDS
from asc_protos import QUERY_INDEX_KEY
from asc_protos.v1 import search_pb2 as pb
from asc_server.encoding import Message, encode_batch, encode_documents, encode_response
from asc_server.generations import MOST_WISHES, Generation, Generations
from asc_server.monitor import Monitor
from asc_server.requests import read_batch, read_content, read_ids, read_k, read_options
from asc_server.turns import Turns

SERVICE = pb.DESCRIPTOR.services_by_name["SearchService"].full_name
SEARCH, SEARCH_BATCH, GET = "Search", "SearchBatch", "Get"

# A batch keeps the shard so long before others get a turn. Changing over at every query would cost
# a third of its throughput, in threads waking each other.
TURN_SECONDS = 0.002


class _RefusalError(Exception):
    def __init__(self, code: StatusCode, details: str) -> None:
        self.code, self.details = code, details


class SearchService:
    """Each call returns its response already encoded. Its pieces are joined after its turn."""

    def __init__(self, generations: Generations, monitor: Monitor) -> None:
        self._generations, self._monitor, self._turns = generations, monitor, Turns()
        for method in (SEARCH, SEARCH_BATCH, GET):
            monitor.expect(method)

    def describe(self, request: pb.DescribeRequest, context: ServicerContext) -> bytes:
        generations = self._generations
        for id_ in request.generation_ids[:MOST_WISHES]:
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
            generation, options = self._target(request.options), read_options(request.options)
            ids, names = read_ids(request), options.fields or FIELDS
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
            response = encode_batch(self._respond(read_batch(request), request.options, context))
        except Exception as error:
            self._fail(SEARCH_BATCH, error, context)
        self._monitor.answered(SEARCH_BATCH, monotonic() - start)
        return bytes(response)

    def _respond(
        self, queries: Sequence[pb.Query], given: pb.Options, context: ServicerContext
    ) -> list[Message]:
        generation, options, segments, size = self._target(given), read_options(given), 0, 0
        responses: list[Message] = []
        try:
            while len(responses) < len(queries):
                with self._turns:
                    end, timeout = monotonic() + TURN_SECONDS, _time_left(context)
                    deadline = deadline_after(timeout)
                    while len(responses) < len(queries) and monotonic() < end:
                        query = queries[len(responses)]
                        answer = self._answer(generation.shard, query, options, timeout)
                        response = encode_response(answer, generation.number, deadline)
                        size += len(response)
                        if size > MAX_RESPONSE_BYTES:
                            raise InvalidQueryError(
                                f"the response exceeds {MAX_RESPONSE_BYTES:,} bytes"
                            )
                        responses.append(response)
                        segments += answer.segments_scored
        except InvalidQueryError as error:
            if not isinstance(error, OptionError):
                context.set_trailing_metadata(((QUERY_INDEX_KEY, str(len(responses))),))
            raise
        finally:
            self._monitor.searched(len(responses), segments, generation.segments)
        return responses

    def _answer(self, shard: Shard, query: pb.Query, options: Options, timeout: float) -> Answer:
        k = read_k(query)
        return shard.search(read_content(query), k, query.threshold, options, timeout)

    def _target(self, options: pb.Options) -> Generation:
        generations = self._generations
        is_ours = options.shard == generations.shard or not options.HasField("shard")
        if is_ours and (generation := generations.named(options.generation_id)):
            return generation
        details = f"this daemon has shard {generations.shard}, now in {generations.latest.id}"
        raise _RefusalError(StatusCode.FAILED_PRECONDITION, details)

    def _fail(self, method: str, error: Exception, context: ServicerContext) -> NoReturn:
        """The caller gets the details, which can quote its query. The log does not."""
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
