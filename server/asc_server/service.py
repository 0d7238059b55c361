"""asc.v1's RPCs. Each turns its requests into calls, which the scheduler gets answered."""

import asyncio
from functools import partial
from typing import Any, NoReturn, TypeVar

import grpc
from google.protobuf.message import DecodeError, Message

from asc_protos import QUERY_INDEX_KEY
from asc_protos.v1 import search_pb2 as pb
from asc_server.calls import Call
from asc_server.failures import CallError, failure_of
from asc_server.generations import MOST_REQUESTED, Generations
from asc_server.monitor import GET, SCAN, SCHEMA, SEARCH, SEARCH_BATCH, Monitor
from asc_server.scheduler import Caller, Scheduler
from asc_server.stream import Context, Stream

Request = TypeVar("Request", bound=Message)

SERVICE = pb.DESCRIPTOR.services_by_name["SearchService"].full_name
SEARCH_STREAM, DESCRIBE = "SearchStream", "Describe"
REQUESTS: dict[str, type[Message]] = {
    SEARCH: pb.SearchRequest,
    SEARCH_BATCH: pb.SearchBatchRequest,
    GET: pb.GetRequest,
    SCAN: pb.ScanRequest,
    SCHEMA: pb.SchemaRequest,
}


class UnaryCaller(Caller):
    def __init__(self) -> None:
        super().__init__()
        self.is_answered = asyncio.Event()

    def deliver(self, call: Call) -> None:
        self.is_answered.set()


class SearchService:
    """Its handlers take and return bytes, as responses are encoded without making messages."""

    def __init__(self, generations: Generations, scheduler: Scheduler, monitor: Monitor) -> None:
        self._generations, self._scheduler, self._monitor = generations, scheduler, monitor
        self._streams: set[Stream] = set()
        self._is_draining = False

    def add_to(self, server: grpc.aio.Server) -> None:
        unary = grpc.unary_unary_rpc_method_handler
        handlers: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            **{method: unary(partial(self._answer, method)) for method in REQUESTS},
            SEARCH_STREAM: grpc.stream_stream_rpc_method_handler(self._search_stream),
            DESCRIBE: unary(self._describe),
        }
        # gRPC accepts each registered method apart, so a flood of searches cannot delay a probe.
        server.add_registered_method_handlers(SERVICE, handlers)

    def drain(self) -> None:
        """Ends each stream, once it has answered the calls that it has taken."""
        self._is_draining = True
        for stream in self._streams:
            stream.end()

    def is_busy(self) -> bool:
        return self._scheduler.is_busy() or any(map(Stream.is_catching_up, self._streams))

    async def _search_stream(self, _: object, context: Context) -> None:
        self._streams.add(stream := Stream(context, self._scheduler))
        if self._is_draining:
            stream.end()
        try:
            failure = await stream.serve()
        finally:
            self._streams.remove(stream)
        if failure:
            self._monitor.failed(SEARCH_STREAM, failure.code)
            await abort(context, failure)

    async def _answer(self, method: str, content: bytes, context: Context) -> bytes:
        request = await self._parsed(method, REQUESTS[method], content, context)
        caller = UnaryCaller()
        self._scheduler.submit(call := Call(method, request, context.time_remaining(), caller))
        try:
            await caller.is_answered.wait()
        finally:  # gRPC cancels this task if the caller leaves or runs out of time
            self._scheduler.drop(list(caller.calls))
        if call.failure:
            await abort(context, call.failure)
        return bytes(call.response)

    async def _describe(self, content: bytes, context: Context) -> bytes:
        generations = self._generations
        request = await self._parsed(DESCRIBE, pb.DescribeRequest, content, context)
        for id_ in request.generation_ids[:MOST_REQUESTED]:
            if (generation := generations.named(id_)) and not request.refresh:
                generation.polled_at = generation.used_at
        if request.refresh:
            await generations.refreshed()
        lookup = None
        if request.generation_number:  # in a thread, as it reads the folder or store
            lookup = await asyncio.to_thread(generations.look_up, request.generation_number)
        return pb.DescribeResponse(
            lookup=lookup,
            shard=generations.shard,
            shard_count=generations.shard_count,
            generations=[generation.description for generation in generations.held],
            simd_path=generations.latest.shard.simd_path,
        ).SerializeToString()

    async def _parsed(
        self, method: str, kind: type[Request], content: bytes, context: Context
    ) -> Request:
        try:
            return kind.FromString(content)
        except DecodeError as error:
            self._monitor.failed(method, (failure := failure_of(error)).code)
            await abort(context, failure)


async def abort(context: Context, failure: CallError) -> NoReturn:
    index = failure.query_index
    metadata = failure.metadata if index is None else ((QUERY_INDEX_KEY, str(index)),)
    await context.abort(failure.code, failure.details, metadata)
